//! Each person's own OAuth tokens for the application: getting them, and keeping them alive.

use std::time::Duration;

use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Connection, Holder, Refresh, Renewed, Store, StoreError};
use secrecy::SecretString;
use tokio::time::{Instant, sleep};
use url::Url;

use super::oauth::{Endpoints, Granted};
use super::{Client, Flow, unavailable};

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// The `[connect]` table at work.
pub struct Connect {
    pub client: Client,
    pub endpoints: Endpoints,
    /// The longest that one request to the token endpoint takes.
    pub reply_time: Duration,
}

impl Connect {
    /// Where a browser begins `flow`.
    pub fn start(&self, flow: &Flow) -> Url {
        self.client.start(&self.endpoints, flow, false)
    }

    /// The tokens that `flow` ends with. Whose they are is yet to be shown.
    pub async fn finish(&self, flow: &Flow, code: &str) -> Result<Connection, Refusal> {
        Ok(self.connection(self.client.exchange(&self.endpoints, flow, code).await?, None))
    }

    /// `holder`, with their credential renewed if that is due. `None` if they were removed meanwhile.
    ///
    /// A refresh token may be good only once, so whoever wins the store's lease uses it. The others
    /// go on with the old credential while that lasts, and otherwise wait for the new one. A failure
    /// leaves the old one in place. This future must not be dropped.
    pub async fn renew(
        &self,
        store: &Store,
        mut holder: Holder,
    ) -> Result<Option<Holder>, StoreError> {
        let lease = self.reply_time * 2;
        let give_up = Instant::now() + self.reply_time;
        while holder.term.is_due(store.now()) && Instant::now() < give_up {
            let is_free = !holder.term.is_being_renewed(store.now());
            if is_free
                && let Some(renewal) = store.people().begin_renewal(&holder.person, lease).await?
            {
                let renewed = match self.refresh(&renewal.refresh).await {
                    Ok(connection) => Renewed::To(connection),
                    Err(refusal) if refusal.code == Code::CredentialRejected => Renewed::Never,
                    Err(_) => Renewed::NotNow,
                };
                store.people().end_renewal(renewal, renewed).await?;
                return store.people().holder_again(holder).await;
            }
            if !is_free {
                if !holder.term.is_over(store.now()) {
                    break;
                }
                sleep(ASK_AGAIN_AFTER).await;
            }
            let Some(again) = store.people().holder_again(holder).await? else { return Ok(None) };
            holder = again;
        }
        Ok(Some(holder))
    }

    pub fn secret(&self) -> Option<SecretString> {
        self.client.secret.clone()
    }

    /// A changed configuration cannot send a stored token anywhere but where it came from.
    async fn refresh(&self, refresh: &Refresh) -> Result<Connection, Refusal> {
        if refresh.from != self.endpoints.token {
            tracing::warn!(from = %refresh.from, "a connection was made with another `token_url`");
            return Err(unavailable("The connection was made with another provider."));
        }
        let granted = self.client.refresh(&self.endpoints, &refresh.token).await?;
        Ok(self.connection(granted, Some(&refresh.token)))
    }

    /// A provider that sends no new refresh token means the `former` one to be kept.
    fn connection(&self, granted: Granted, former: Option<&String>) -> Connection {
        let token = granted.refresh_token.or_else(|| former.cloned());
        Connection {
            credential: granted.access_token,
            lifetime: granted.lifetime,
            refresh: token.map(|token| Refresh { token, from: self.endpoints.token.clone() }),
        }
    }
}
