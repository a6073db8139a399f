//! The leaderboard of 200 runs, 100 tasks and 20 rounds: its slider, and its rate against nginx's.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use end2end::{Browser, Site, generate::Generator};
use tokio::{net::TcpStream, process::Command};

const RUNS: usize = 200;
const FRAME_MS: f64 = 16.0;
const SHARE_OF_NGINX: f64 = 0.5;

/// Drags the slider down and up again, a stop at a time. Each move starts with a frame, and is
/// timed until the main thread has run the script, laid out and painted that frame. Charts, and rows
/// that are out of sight, follow once the slider rests, and are not timed.
const DRAG: &str = "(async () => {
    const slider = document.querySelector('#gamma'), times = [], orders = new Set();
    for (const [step, moves] of [[-1, 10], [1, 30], [-1, 30], [1, 30]]) {
        for (let move = 0; move < moves; move++) {
            await new Promise(requestAnimationFrame);
            const start = performance.now(), painted = new MessageChannel();
            slider.stepUp(step);
            slider.dispatchEvent(new Event('input', { bubbles: true }));
            await new Promise(done => { painted.port1.onmessage = done; painted.port2.postMessage(0) });
            times.push(performance.now() - start);
            if (document.querySelector('output').textContent != `γ = ${slider.value}`) throw 'late';
            const top = row => row.getBoundingClientRect().top;
            const rows = [...document.querySelectorAll('.rows tbody tr')].sort((a, b) => top(a) - top(b));
            orders.add(rows.slice(0, 12).map(row => row.id).join());
            await new Promise(done => setTimeout(done, 50));
        }
    }
    if (orders.size < 10) throw 'the rows did not move';
    return times;
})()";

/// Prints the figures, and says whether both goals are met.
pub async fn run() -> Result<bool> {
    let site = Site::start().await?;
    let mut suite = Generator::new(&site.store, "large", 100, 20).await?;
    suite.scores_only = true;
    suite.field(RUNS).await?;
    let url = site.url("/suites/large");
    Ok(serving(&url).await? & slider(&url).await?)
}

pub async fn slider(url: &str) -> Result<bool> {
    let browser = Browser::start().await?;
    browser.open(url).await?;
    ensure!(browser.texts(".rows tbody tr").await?.len() >= RUNS, "the board lacks rows");
    let requests = browser.requests().await?;
    let mut times: Vec<f64> = serde_json::from_value(browser.eval(DRAG).await?)?;
    ensure!(browser.requests().await? == requests, "the slider made a request");
    times.sort_by(f64::total_cmp);
    let [median, slow] = [50, 95].map(|percent| times[times.len() * percent / 100]);
    println!("A slider move at {RUNS} runs: median {median:.1} ms, 95th percentile {slow:.1} ms");
    println!("  goal: {FRAME_MS} ms at the 95th percentile");
    Ok(slow <= FRAME_MS)
}

pub async fn serving(url: &str) -> Result<bool> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let start = Instant::now();
    let reply = client.get(url).header("accept-encoding", "gzip").send().await?;
    let page = reply.error_for_status()?.bytes().await?;
    let first = start.elapsed().as_millis();

    let folder = tempfile::tempdir()?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755))?;
    fs::write(folder.path().join("board"), &page)?;
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let settings = format!(
        "daemon off; pid pid; worker_processes auto; events {{}}
         http {{ access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000; {temporary}
             server {{ listen {address}; root .; add_header Content-Encoding gzip; }} }}"
    );
    fs::write(folder.path().join("nginx.conf"), settings)?;
    let nginx = || {
        let mut command = Command::new("nginx");
        command.arg("-p").arg(folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]);
        command
    };
    let mut peer = nginx().spawn().context("cannot start nginx")?;
    while TcpStream::connect(address).await.is_err() {
        ensure!(peer.try_wait()?.is_none(), "nginx ended");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let rates = rates([url, &format!("http://{address}/board")]).await;
    nginx().args(["-s", "stop"]).output().await?;
    peer.wait().await?;

    let [ours, theirs] = rates?;
    let (size, share) = (page.len() / 1000, ours / theirs);
    println!("The board of {RUNS} runs, {size} KB: {ours:.0} requests a second, nginx {theirs:.0}");
    println!("  {share:.2} of nginx's rate; goal: {SHARE_OF_NGINX}. Uncached, it took {first} ms");
    Ok(share >= SHARE_OF_NGINX)
}

/// Requests a second for each address: the median of five turns, taken in alternation.
async fn rates(urls: [&str; 2]) -> Result<[f64; 2]> {
    let mut rates = [vec![], vec![]];
    for _ in 0..5 {
        for (url, rates) in urls.iter().zip(&mut rates) {
            let load = ["-t1", "-c32", "-d2s", "-H", "Accept-Encoding: gzip", url];
            let report = Command::new("wrk").args(load).output().await.context("cannot run wrk")?;
            let report = String::from_utf8(report.stdout)?;
            ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
            let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:"));
            rates.push(rate.context("wrk gave no rate")?.trim().parse::<f64>()?);
        }
    }
    Ok(rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[rates.len() / 2]
    }))
}
