//! Sorts code into a few kinds of token, which `style/` colours.

use std::sync::LazyLock;

use app::trial::diff::Ink;
use syntect::{
    easy::ScopeRangeIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
};

/// A line is cut here. It is likely minified, so the rest of its file goes uncoloured too.
const MAX_LINE_BYTES: usize = 2_000;
/// How far into a file colours reach.
const MAX_LINES: usize = 6_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first scope that fits gives a token its class.
static CLASSES: LazyLock<[(Scope, Option<&str>); 9]> = LazyLock::new(|| {
    [
        ("comment", Some("comment")),
        ("string", Some("string")),
        ("constant", Some("constant")),
        ("keyword.operator.logical", Some("keyword")),
        ("keyword.operator", None),
        ("keyword", Some("keyword")),
        ("storage", Some("keyword")),
        ("entity.name", Some("name")),
        ("support", Some("constant")),
    ]
    .map(|(scope, class)| (Scope::new(scope).expect("a short scope"), class))
});

/// Reads a file line by line. It is `None` once it has given up.
#[derive(Clone)]
pub struct Highlighter(Option<Parser>);

#[derive(Clone)]
struct Parser {
    state: ParseState,
    scopes: ScopeStack,
    lines: usize,
}

impl Highlighter {
    pub fn new(path: &str) -> Self {
        let extension = path.rsplit(['.', '/']).next().unwrap_or(path);
        let syntax = SYNTAXES.find_syntax_by_extension(extension.replace("pyi", "py").as_str());
        Self(syntax.map(|syntax| Parser {
            state: ParseState::new(syntax),
            scopes: ScopeStack::new(),
            lines: 0,
        }))
    }

    pub fn skip(&mut self, line: &str) {
        self.paint(line, &mut []);
    }

    /// Gives each of `inks`, one for a byte of the line, its token.
    fn paint(&mut self, line: &str, inks: &mut [Ink]) {
        self.0 = self.0.take().and_then(|mut parser| {
            parser.lines += 1;
            if line.len() > MAX_LINE_BYTES || parser.lines > MAX_LINES {
                return None;
            }
            let ops = parser.state.parse_line(line, &SYNTAXES).ok()?;
            for (range, op) in ScopeRangeIterator::new(&ops, line) {
                parser.scopes.apply(op).ok()?;
                let class = |scope: &Scope| CLASSES.iter().find(|(c, _)| c.is_prefix_of(*scope));
                let token = parser.scopes.as_slice().iter().rev().find_map(class).and_then(|c| c.1);
                inks.get_mut(range).into_iter().flatten().for_each(|ink| ink.token = token);
            }
            Some(parser)
        });
    }
}

/// A line, given as its changed and unchanged parts, in runs of one ink.
pub fn pieces(highlighter: &mut Highlighter, parts: &[(bool, &str)]) -> Vec<(Ink, String)> {
    let line = String::from_iter(parts.iter().map(|(_, text)| *text));
    let inks = parts
        .iter()
        .flat_map(|&(changed, text)| text.bytes().map(move |_| Ink { token: None, changed }));
    let mut inks = Vec::from_iter(inks.take(MAX_LINE_BYTES));
    highlighter.paint(&line, &mut inks);
    let line = line.trim_end_matches(['\r', '\n']);
    let (shown, mut start) = (line.floor_char_boundary(MAX_LINE_BYTES), 0);
    let mut pieces = Vec::from_iter(inks[..shown].chunk_by(Ink::eq).map(|run| {
        start += run.len();
        (run[0], line[start - run.len()..start].to_owned())
    }));
    if shown < line.len() {
        let note = format!(" [{} more bytes]", line.len() - shown);
        pieces.push((Ink { token: Some("comment"), changed: false }, note));
    }
    pieces
}
