//! Other languages' runners that spread a result over several lines.

use domain::Broken;
use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};

use super::parsers::{Results, pattern};

/// Maven names no passing test, so each has a command of its own, and the builds end in that order.
pub fn maven(log: &str, results: &mut Results) -> Result<(), Broken> {
    let command = pattern(r"^.*-Dtest=(\S+)");
    let tests = log.lines().filter_map(|line| Some(command.captures(line)?.extract::<1>().1));
    let builds = log.lines().filter_map(|line| match line.trim_end().rsplit_once("BUILD ")? {
        (_, status @ ("SUCCESS" | "FAILURE")) => Some(status),
        _ => None,
    });
    tests.zip(builds).try_for_each(|([name], status)| results.record(name, status))
}

/// `Class > test PASSED`, where other output may push the status to a later line.
pub fn gradle(log: &str, results: &mut Results) -> Result<(), Broken> {
    let whole = pattern(r"^([^>].+)\s(PASSED|FAILED)$");
    let name_alone = pattern(r"^[^>]\S*\s+>\s+\S+$");
    let mut waiting = None;
    for line in log.lines().map(str::trim) {
        if let Some(found) = whole.captures(line) {
            waiting = None;
            results.record(&found[1], &found[2])?;
        } else if name_alone.is_match(line) {
            waiting = Some(line);
        } else if let Some(name) = waiting.take_if(|_| matches!(line, "PASSED" | "FAILED")) {
            results.record(name, line)?;
        }
    }
    Ok(())
}

/// `--testdox`: marked tests under a heading `Title (Class)`.
pub fn phpunit(log: &str, results: &mut Results) -> Result<(), Broken> {
    let heading = pattern(r"^(\w.+) \(.+\)$");
    // The package's name for a class outside any namespace, whose heading has no brackets.
    let mut class = "None";
    for line in log.lines() {
        if let Some(found) = heading.captures(line) {
            (_, [class]) = found.extract();
        } else if let Some((mark @ ("✔" | "✘" | "↩"), name)) =
            line.trim_start().split_at_checked('✔'.len_utf8())
        {
            results.record(&format!("{class} > {}", name.trim_start()), mark)?;
        }
    }
    Ok(())
}

/// Marked tests under indented headings. As in the datasets' names, a heading counts only when it
/// is deeper than the last, and a shallower one closes a single level.
pub fn karma(log: &str, results: &mut Results) -> Result<(), Broken> {
    let entry = pattern(r"^(\s*)([✔✖]?)\s(.*)");
    let (mut headings, mut depth) = (Vec::new(), 0);
    let lines = log.lines().take_while(|line| !line.starts_with("SUMMARY:"));
    let starts = |line: &&str| line.contains("Starting browser");
    let lines = lines.skip_while(|line| !starts(line)).filter(|line| !starts(line));
    for found in lines.filter_map(|line| entry.captures(line)) {
        let (_, [indent, mark, text]) = found.extract();
        if !mark.is_empty() {
            results.record(&[&headings[..], &[text]].concat().join(" > "), mark)?;
        } else if let indent @ 1.. = indent.chars().count() {
            if indent > depth {
                headings.push(text);
            } else if indent < depth {
                headings.pop();
            }
            depth = indent;
        }
    }
    Ok(())
}

/// doctest's XML. A test is a subcase, and passes unless an expression within it fails.
pub fn doctest(log: &str, results: &mut Results) -> Result<(), Broken> {
    let Some(start) = log.find("<doctest") else { return Ok(()) };
    let mut reader = quick_xml::Reader::from_str(&log[start..]);
    reader.config_mut().expand_empty_elements = true;
    let attribute = |tag: &BytesStart, name: &str| {
        let value = || {
            Some(
                tag.try_get_attribute(name)
                    .ok()??
                    .normalized_value(XmlVersion::Implicit1_0)
                    .ok()?
                    .into_owned(),
            )
        };
        value().ok_or(Broken::NoReport)
    };
    let (mut case, mut open, mut failures) = (String::new(), Vec::new(), 0);
    loop {
        match reader.read_event().map_err(|_| Broken::NoReport)? {
            Event::Start(tag) => match tag.name().as_ref() {
                "TestCase" => case = attribute(&tag, "name")?,
                "SubCase" => open.push((attribute(&tag, "name")?, failures)),
                "Expression" if attribute(&tag, "success")? != "true" => failures += 1,
                _ => {}
            },
            Event::End(tag) if tag.name().as_ref() == "SubCase" => {
                let (name, before) = open.pop().ok_or(Broken::NoReport)?;
                let status = if failures == before { "PASSED" } else { "FAILED" };
                results.record(&format!("{case} > {name}"), status)?;
            }
            Event::End(tag) if tag.name().as_ref() == "doctest" => return Ok(()),
            Event::Eof => return Err(Broken::NoReport),
            _ => {}
        }
    }
}
