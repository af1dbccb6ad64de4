//! The hook that a coding agent calls around its own tools.
//!
//! Every agent lets a tool run when its hook crashes or hangs. So each step here runs apart from
//! the thread that answers, and whatever becomes of it, there is an answer.

mod agent;
mod apart;
mod config;
mod error;
mod heard;
mod install;
mod judge;
mod log;
mod matcher;
mod reply;
mod sketch;

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::hook::Moment;

pub use self::agent::Agent;
use self::apart::Apart;
use self::config::{HookConfig, USUAL_DEADLINE};
pub use self::config::{Options, schema};
pub use self::error::{Error, Lapse};
use self::heard::Heard;
pub use self::install::{Installation, install};
pub use self::judge::Judged;
use self::judge::judge;
pub use self::log::open_log;
pub use self::reply::Reply;
pub use self::sketch::Sketch;

/// The least time that the log is given, even when the deadline has passed.
const TIME_TO_LOG: Duration = Duration::from_secs(2);

/// Reads one event of `agent`'s from `input`, has it judged and logged, and gives the reply.
///
/// A step that hangs is left running, so the process should end once it has replied.
pub fn answer(agent: Agent, options: &Options, input: impl Read + Send + 'static) -> Reply {
    let (start, given) = (Instant::now(), options.clone());
    let mut apart = Apart::default();
    let config = apart.run(start + USUAL_DEADLINE, move || Ok(Arc::new(HookConfig::find(&given)?)));
    let deadline = start + config.as_ref().map_or(USUAL_DEADLINE, |config| config.deadline);
    let state = config.as_ref().map_or_else(|_| options.usual_state(), |it| it.state.clone());

    // What cannot be read may have come before a tool.
    let Heard { occasion, event } = apart
        .run(deadline, move || Ok(heard::read(agent, input)))
        .unwrap_or_else(|lapse| Heard { occasion: agent.before_a_tool(), event: Err(lapse) });
    let Some(on) = occasion.on else { return occasion.silence() };

    let judged = match (config, event) {
        (Ok(config), Ok(event)) => apart.run(deadline, move || judge(&config, event)),
        (Err(lapse), _) | (_, Err(lapse)) => Err(lapse),
    };
    let Some(judged) = judged.unwrap_or_else(|lapse| Some(Judged::lapsed(lapse))) else {
        return occasion.silence();
    };
    let reply = match &judged.verdict {
        Ok(opinions) => occasion.tell(opinions),
        Err(lapse) if on == Moment::PreTool => occasion.fail_closed(lapse),
        Err(lapse) => occasion.silence().noting(format_args!("could not judge this: {lapse}")),
    };

    // A guard that stops all work when a disk fills up gets removed, so the verdict stands.
    let caller = format!("{} {}", occasion.agent.name(), on.name());
    let record = move || Ok(log::record(state, caller, judged)?);
    match apart.run(deadline.max(Instant::now() + TIME_TO_LOG), record) {
        Ok(()) => reply,
        Err(lapse) => reply.noting(format_args!("could not keep its audit log: {lapse}")),
    }
}
