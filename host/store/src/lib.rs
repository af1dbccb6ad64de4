//! The store: all of the gateway's SQL, and all coordination between gateways.
//!
//! Every change of state is one conditional update, committed together with its audit entry, so
//! gateways that share a database need no other communication.
//!
//! [`Store`] gives access to the parts: [`People`], [`Passkeys`], [`Cards`], [`Audit`],
//! [`Conversations`], [`Budgets`], [`Notices`], [`Serials`] and [`Switches`].

mod applications;
mod audit;
mod budgets;
mod cards;
mod columns;
mod conversations;
mod copy;
mod damage;
mod db;
mod default_folder;
mod entry;
mod error;
mod folder;
mod head;
mod key;
mod notices;
mod open;
mod passkeys;
mod people;
mod recovery;
mod rotation;
mod serials;
mod size;
mod spool;
mod store;
mod switch_copies;
mod switches;
mod token;

pub use self::applications::Configured;
pub use self::audit::Audit;
pub use self::audit::log::{Row, StoredEvidence};
pub use self::audit::prune::Pruned;
pub use self::audit::verify::{Break, Progress, Verified};
pub use self::budgets::{Budgets, Settled};
pub use self::cards::Cards;
pub use self::cards::approvals::Queues;
pub use self::cards::change::{Change, Part};
pub use self::cards::claim::Claim;
pub use self::cards::lease::{LEASE, NoIntent};
pub use self::cards::listing::{ListedCard, PastCards, Summary};
pub use self::cards::proposal::{Continuation, HostCall, Proposal, StoredCard};
pub use self::cards::propose::{CardLimits, Proposed};
pub use self::cards::request::{ApprovalRequest, PossibleApprover, StoredAnswer};
pub use self::cards::runs::{RunRecord, StoredRun};
pub use self::cards::waiting::WaitingRun;
pub use self::conversations::Conversations;
pub use self::conversations::batches::StoredCall;
pub use self::conversations::questions::{AskOutcome, OUTCOME_KEPT, Reply, StoredQuestion};
pub use self::conversations::repeats::{IdempotencyKey, IdempotencyState, StoredOutcome};
pub use self::db::database::PostgresUrl;
pub use self::db::spending::Charge;
pub use self::entry::{Attempted, Entry, Event, Monitored, Touched};
pub use self::error::{Error, StateError, StoreError};
pub use self::folder::StateFolder;
pub use self::head::Head;
pub use self::key::{KeySource, random_id};
pub use self::notices::Notices;
pub use self::notices::delivery::{MAX_NOTICE_PAUSE, NOTICE_LEASE, NoticeOutcome};
pub use self::notices::notice::{Backlog, News, Notice, NoticeContent, Queue, WaitKind};
pub use self::open::{StoreOptions, SystemClock};
pub use self::passkeys::challenges::CHALLENGE_LIFETIME;
pub use self::passkeys::codes::PasskeyCode;
pub use self::passkeys::enrolment::Allowed;
pub use self::passkeys::keys::{Passkey, PasskeyList};
pub use self::passkeys::{Declined, MAX_PASSKEYS, Passkeys};
pub use self::people::People;
pub use self::people::credentials::{Connection, Refresh};
pub use self::people::holder::{Claimed, Holder};
pub use self::people::names::{Names, is_persons_name};
pub use self::people::renewal::Renewed;
pub use self::people::roster::{Labelled, Link, Member, Rotated, Standing};
pub use self::people::sign_in::SignInBinding;
pub use self::people::signature::Signature;
pub use self::serials::Serials;
pub use self::size::StoreSize;
pub use self::spool::Spool;
pub use self::store::Store;
pub use self::switches::Switches;
pub use self::token::{Token, TokenKind};
