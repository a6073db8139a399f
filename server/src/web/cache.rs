//! Boards are costly to work out, and the same for every reader, so they are kept until the
//! database changes. Only public runs ever enter.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use app::pages::Contest;
use axum::{
    body::to_bytes,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use domain::Board;
use quick_cache::{Weighter, sync::Cache as Lru};
use store::{Revision, Store};
use tokio::sync::Mutex;

use super::{Error, Result, blocking, gzip::Gzipped};

const REPLY_BYTES: u64 = 64 << 20;
const CONTESTS: usize = 8;
/// A board of this many trials takes long enough to work out that readers should not wait for it.
const LARGE: u32 = 5000;
/// While runs are open, a large board is worked out again this often, and served this late at most.
const RENEWAL: Duration = Duration::from_secs(5);
const LATEST: Duration = Duration::from_secs(30);

pub struct Cache {
    store: Store,
    /// With the time at which the database was last asked.
    latest: Mutex<Option<(Instant, Arc<Snapshot>)>>,
    /// The last reply about a large board at each address, which outlasts its snapshot.
    earlier: Lru<String, Earlier, Size>,
}

#[derive(Clone)]
struct Earlier {
    reply: Gzipped,
    withdrawals: i64,
    confirmed: Confirmed,
    renewing: Arc<AtomicBool>,
}

/// When a snapshot was last found to be current.
type Confirmed = Arc<std::sync::Mutex<Instant>>;

/// All that was worked out since the last change. The next change drops it whole.
pub struct Snapshot {
    store: Store,
    revision: Revision,
    confirmed: Confirmed,
    contests: Lru<String, Arc<Contest>>,
    replies: Lru<String, Gzipped, Size>,
}

impl Cache {
    pub fn new(store: Store) -> Arc<Self> {
        let earlier = Lru::with_weighter(128, REPLY_BYTES, Size);
        Arc::new(Self { store, latest: Mutex::default(), earlier })
    }

    /// Never older than the call. Calls that queue up behind one query share the next.
    pub async fn now(&self) -> Result<Arc<Snapshot>> {
        let called = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some((_, snapshot)) = latest.as_ref().filter(|(asked, _)| *asked > called) {
            return Ok(snapshot.clone());
        }
        let asked = Instant::now();
        let revision = self.store.revision().await?;
        let mut old = latest.take().map(|(_, old)| old);
        let snapshot = old.take_if(|old| old.revision == revision).unwrap_or_else(|| {
            // Freeing a large board takes milliseconds, which this reader need not wait for.
            tokio::task::spawn_blocking(|| drop(old));
            Arc::new(Snapshot {
                store: self.store.clone(),
                revision,
                confirmed: Arc::new(asked.into()),
                contests: Lru::new(CONTESTS),
                replies: Lru::with_weighter(128, REPLY_BYTES, Size),
            })
        });
        *snapshot.confirmed.lock().expect("nothing panics under it") = asked;
        *latest = Some((asked, snapshot.clone()));
        Ok(snapshot)
    }
}

impl Snapshot {
    /// Why no worker takes trials, while there are some to take.
    pub fn waiting(&self) -> Option<&str> {
        self.revision.waiting.as_deref()
    }

    pub async fn contest(&self, name: &str) -> Result<Arc<Contest>> {
        let load = async {
            let suite = self.store.suite(name).await?.ok_or(Error::NotFound("suite"))?;
            let status = self.store.suite_status(&suite).await?;
            let runs = self.store.public_board(name).await?;
            let board = Board::new(runs, status.version, suite.setup);
            Ok(Arc::new(Contest { suite, checks: status.checks, version: status.version, board }))
        };
        self.contests.get_or_insert_async(name, load).await
    }
}

/// What a cached handler is given. It notes whether the reply is about a large board.
#[derive(Clone)]
pub struct Now {
    snapshot: Arc<Snapshot>,
    large: Arc<AtomicBool>,
}

impl Now {
    pub fn waiting(&self) -> Option<&str> {
        self.snapshot.waiting()
    }

    pub async fn contest(&self, name: &str) -> Result<Arc<Contest>> {
        let contest = self.snapshot.contest(name).await?;
        let board = &contest.board;
        let runs = board.all_groups().flat_map(|group| &group.entrants).chain(board.apart());
        self.large.store(runs.map(|run| run.summary.coverage.total).sum::<u32>() >= LARGE, SeqCst);
        Ok(contest)
    }
}

/// Keeps each successful reply, compressed, by its address. The handler is given a [`Now`].
pub async fn replies(
    State(cache): State<Arc<Cache>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let now = cache.now().await?;
    // A `Uri` would keep the connection's whole buffer alive.
    let address = request.uri().to_string();
    if let Some(reply) = now.replies.get(&address) {
        return Ok(reply.reply(request.headers()));
    }
    let age = |earlier: &Earlier| earlier.confirmed.lock().map_or(LATEST, |at| at.elapsed());
    let Revision { open, withdrawals, .. } = now.revision;
    let serves = |it: &Earlier| open && it.withdrawals == withdrawals && age(it) < LATEST;
    let Some(earlier) = cache.earlier.get(&address).filter(serves) else {
        return work_out(cache, now, address, request, next).await;
    };
    let reply = earlier.reply.clone().reply(request.headers());
    if age(&earlier) > RENEWAL && !earlier.renewing.swap(true, SeqCst) {
        tokio::spawn(async move {
            let _ = work_out(cache, now, address, request, next).await;
            earlier.renewing.store(false, SeqCst);
        });
    }
    Ok(reply)
}

async fn work_out(
    cache: Arc<Cache>,
    now: Arc<Snapshot>,
    address: String,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let guard = match now.replies.get_value_or_guard_async(&address).await {
        Ok(reply) => return Ok(reply.reply(request.headers())),
        Err(guard) => guard,
    };
    // With no cookie to read, the handler cannot make a reply for one reader.
    let headers = std::mem::take(request.headers_mut());
    let large = Arc::<AtomicBool>::default();
    request.extensions_mut().insert(Now { snapshot: now.clone(), large: large.clone() });
    let (parts, body) = next.run(request).await.into_parts();
    let (StatusCode::OK, Some(kind)) = (parts.status, parts.headers.get(header::CONTENT_TYPE))
    else {
        return Ok((parts, body).into_response());
    };
    let (kind, plain) =
        (kind.clone(), to_bytes(body, usize::MAX).await.map_err(anyhow::Error::from)?);
    let reply = blocking(move || Gzipped::new(kind, &plain)).await?;
    let _ = guard.insert(reply.clone());
    if large.load(SeqCst) {
        let (withdrawals, confirmed) = (now.revision.withdrawals, now.confirmed.clone());
        let renewing = Arc::default();
        cache
            .earlier
            .insert(address, Earlier { reply: reply.clone(), withdrawals, confirmed, renewing });
    }
    Ok(reply.reply(&headers))
}

#[derive(Clone)]
struct Size;

impl Weighter<String, Gzipped> for Size {
    fn weight(&self, address: &String, reply: &Gzipped) -> u64 {
        (address.len() + reply.bytes.len()) as u64
    }
}

impl Weighter<String, Earlier> for Size {
    fn weight(&self, address: &String, earlier: &Earlier) -> u64 {
        self.weight(address, &earlier.reply)
    }
}
