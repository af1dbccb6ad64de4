//! Audit log entries.

use std::sync::Arc;

use countersign_core::card::NotSent;
use countersign_core::digest::Digest;
use countersign_core::evidence::{Difference, Evidence, PolicyDigests};
use countersign_core::policy::Fault;
use countersign_core::serial::SignedVersion;
use countersign_webauthn::{PublicKey, Signed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::head::Head;
use crate::key::Key;

/// The most evidence that a refused call leaves. Anyone with a token can make such calls at will.
const MAX_REFUSED_BYTES: usize = 32 << 10;

/// One entry of the chain. It names people, records and fields, and holds no field's value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    /// Set when the entry is written.
    pub at: Timestamp,
    pub event: Event,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The application's name, in a gateway that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// The id of `person`'s account in that application, if it is not their id here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The id of the token that was presented, never the token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// Who approved or rejected `person`'s card. In an approver's own answer, they are the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// Whether the application sees an account that everyone shares, and not `person`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_account: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// For `read_more`, the tool whose call it continues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// In place of `process`, for an entry about all of a card that has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<String>,
    /// The number of the change concerned, on a card of several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    /// The id of the question, plan, batch, reservation, token, passkey or reviewed card concerned.
    /// For an application that got another name, its former one, which is empty if it had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// The task and the call, as the assistant's host named them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// Whether the call was a repeat, and received the first call's outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
    /// The cost that was reserved or settled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<u64>,
    /// The independent observer that made a verification.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observer: Option<String>,
    /// `ok`, a refusal's code, a receipt or a verification.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    /// Why a request was not sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<NotSent>,
    /// The rule that hid or refused, as `policy/rule`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// What was returned, shown or written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touched: Vec<Touched>,
    /// The records that a refused proposal was about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempted: Vec<Attempted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fuel: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policies: Option<Arc<[PolicyDigests]>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connector: Option<Digest>,
    /// For a load, the digest of the configuration that only a restart can change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_up: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub monitored: Vec<Monitored>,
    /// The coding agent and its event, as in `codex pre-tool`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
    /// The switch that was set, as in `tools task`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub switch: Option<String>,
    /// The signed version that became the highest in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Box<SignedVersion>>,
    /// The numbers of the entries whose evidence was erased.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<i64>,
    /// The last entry that was pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned: Option<Head>,
    /// The log's head before a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reached: Option<Head>,
    /// The application's new address, or the sign-in provider's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The passkey's signature with which the person did this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Arc<Signed>>,
    /// The passkey that was enrolled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_key: Option<Arc<PublicKey>>,
    /// The digest of `evidence_json`, set when the entry is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Digest>,
    /// How many of a refused call's decisions were too large to keep in its evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_kept: Option<usize>,
    /// The inputs to the verdicts. Stored encrypted, outside the hash chain.
    #[serde(skip)]
    pub evidence_json: Option<Vec<u8>>,
}

impl Entry {
    pub fn new(event: Event) -> Self {
        Self { event, ..Self::default() }
    }

    /// Who did this: in an approver's answer the approver, and otherwise its person.
    pub fn actor(&self) -> Option<&String> {
        self.approvers
            .last()
            .filter(|_| matches!(self.event, Event::Approve | Event::Reject))
            .or(self.person.as_ref())
    }

    /// Leaves out of a refused call's evidence the decisions that do not fit, and counts them.
    pub fn abridge_evidence(&mut self) {
        let Some(json) = self.evidence_json.take_if(|json| json.len() > MAX_REFUSED_BYTES) else {
            return;
        };
        // What is nested too deeply to parse could not be replayed either.
        self.not_kept = Some(1);
        if let Ok(mut evidence) = serde_json::from_slice::<Evidence>(&json) {
            self.not_kept = Some(evidence.shorten_to(MAX_REFUSED_BYTES)).filter(|it| *it > 0);
            self.evidence_json = serde_json::to_vec(&evidence).ok();
        }
    }

    pub(crate) fn prepare(mut self, now: Timestamp, key: &Key) -> Result<Prepared, StoreError> {
        self.at = now;
        self.evidence = self.evidence_json.as_ref().map(Digest::of);
        let evidence = self.evidence_json.as_ref().map(|json| key.seal("evidence", json));
        Ok(Prepared { json: serde_json::to_string(&self)?, evidence: evidence.transpose()? })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A person was added, or given new tokens.
    AddPerson,
    /// A token was issued to one of a person's assistants.
    IssueToken,
    RevokeToken,
    /// The operator revoked all of a person's tokens, JWTs and sign-ins.
    RotateTokens,
    RemovePerson,
    RestorePerson,
    /// The operator gave a person another name.
    RenamePerson,
    /// The store was bound to a sign-in provider.
    BindSignIn,
    /// A browser signed in.
    SignIn,
    /// The operator issued a one-time code for enrolling or removing a passkey.
    IssuePasskeyCode,
    /// The operator listed a person's passkeys.
    ListPasskeys,
    EnrolPasskey,
    RemovePasskey,
    /// The operator deleted a person's passkeys.
    ResetPasskeys,
    /// A person gave the gateway a credential for the application.
    Connect,
    Disconnect,
    /// The store was bound to the application's new address.
    Move,
    AddApplication,
    /// The application at an address got another name, and kept all that is stored of it.
    RenameApplication,
    /// A gateway loaded policies, or refused a new set and kept the current one.
    Load,
    /// A gateway loaded a signature with a higher serial than any before.
    AcceptSignature,
    /// The operator let an earlier signature, or another's, be loaded.
    RollBackSignature,
    Switch,
    /// The operator erased evidence, a card, conversation data or former names.
    Erase,
    /// The operator looked at a card's values.
    Show,
    /// The operator pruned the log.
    Prune,
    RotateKey,
    Copy,
    /// A rollback was detected.
    Rollback,
    AcceptRollback,
    ListTools,
    #[default]
    Call,
    /// A call was deferred, because an earlier call in its batch is waiting.
    Defer,
    /// A question was stored.
    Ask,
    Answer,
    Plan,
    /// A host reported a conversation turn.
    Turn,
    Reserve,
    Settle,
    Propose,
    /// The person confirmed a card, and the policies were evaluated again.
    Confirm,
    /// The gateway checked whether a person may see someone else's card, to approve it.
    Review,
    /// An approver approved a card, and the policies were evaluated again.
    Approve,
    Reject,
    /// The assistant took a card back.
    Withdraw,
    /// A change was judged again, after the earlier changes of its card.
    Recheck,
    Expire,
    /// A request is about to be sent.
    Intent,
    Receipt,
    Verification,
    Finish,
    /// A run reached a screen or its end, went on in the background, or became a job.
    Run,
    /// Policies were asked about the screen at which a run waits.
    Screen,
    /// A running card's lease ran out.
    Interrupt,
    /// A coding agent called the hook.
    Hook,
}

/// Some records of one entity, and the names of the fields concerned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touched {
    pub entity: String,
    pub ids: Vec<String>,
    pub fields: Vec<String>,
}

/// The records of one entity that a refused proposal was about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempted {
    pub entity: String,
    /// Those that the application had found, as it spells them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
    /// The others. A model wrote them, so they could be any text. See `Store::hash_of_id`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hashed_ids: Vec<String>,
}

/// A decision on which a monitored policy differed from the policies in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Monitored {
    pub policy: String,
    #[serde(flatten)]
    pub difference: Difference,
}

/// A serialised entry with encrypted evidence, not yet numbered or hashed into the chain.
pub(crate) struct Prepared {
    pub(crate) json: String,
    pub(crate) evidence: Option<Vec<u8>>,
}

impl Prepared {
    pub(crate) fn size(&self) -> usize {
        self.json.len() + self.evidence.as_ref().map_or(0, Vec::len)
    }
}
