//! Who may ask the webhook about the fleet: whoever knows the token in its registered URLs.
//!
//! Karmada's API server presents no credentials of its own. The webhook configurations are the one place where the token
//! is stored, so every replica learns it from them, with mounted certificates too.
//!
//! Release 0.1.0 serves only the paths without a token, and a hook that fails open is skipped where its path is not
//! served. So an upgrade leaves the URLs as they are until no such replica answers at the webhook's address.

use std::time::Duration;

use moorline_certs::certificates;
use moorline_karmada::Client;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::time::Instant;
use url::Url;

use crate::hooks::GATE;

/// 128 bits, in hexadecimal.
const TOKEN_LENGTH: usize = 32;
/// How long calls under an earlier registration are still answered, while the API servers load the new one.
const OVERLAP: Duration = Duration::from_secs(5);
const BETWEEN_PROBES: Duration = Duration::from_millis(150);
/// With one old replica among three, this many probes in a row miss it once in ten million times.
const PROBES: u32 = 40;
/// Where this Pod cannot reach its own address, time has to stand in: a Deployment's default progress deadline.
const IF_UNREACHABLE: Duration = Duration::from_secs(600);

/// What a caller must have in its path. `None` is the registration of release 0.1.0.
pub type Token = Option<String>;

#[derive(Default)]
pub struct Access {
    /// Each with the time at which it stops counting, once it has been replaced.
    accepted: Mutex<Vec<(Token, Option<Instant>)>>,
}

impl Access {
    pub fn admits(&self, token: Option<&str>) -> bool {
        let is_same = |known: &Token| match (known, token) {
            (Some(known), Some(token)) => known.as_bytes().ct_eq(token.as_bytes()).into(),
            (Some(_), None) => false,
            // That includes the token with which another replica has just ended the upgrade.
            (None, _) => true,
        };
        self.accepted.lock().iter().any(|(known, end)| is_same(known) && end.is_none_or(|end| Instant::now() < end))
    }

    /// Takes these for all that is registered, or about to be.
    pub fn accept(&self, tokens: impl IntoIterator<Item = Token>) {
        let (mut accepted, now) = (self.accepted.lock(), Instant::now());
        accepted.retain_mut(|(_, end)| now < *end.get_or_insert(now + OVERLAP));
        for token in tokens {
            accepted.retain(|(known, _)| *known != token);
            accepted.push((token, None));
        }
    }
}

pub fn new_token() -> anyhow::Result<String> {
    let mut bytes = [0; TOKEN_LENGTH / 2];
    getrandom::getrandom(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

pub fn is_token(text: &str) -> bool {
    text.len() == TOKEN_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns once no replica of release 0.1.0 has answered for a while. One that is stopping has left the Service, but
/// serves its open connections for `drain`.
pub async fn old_replicas_are_gone(address: &Url, authority: &str, drain: Duration) {
    let (mut since, mut answers) = (Instant::now(), 0);
    let authorities = certificates(authority).into_iter().map(|it| it.der).collect::<Vec<_>>();
    while since.elapsed() < if answers < PROBES { IF_UNREACHABLE } else { drain + OVERLAP } {
        tokio::time::sleep(BETWEEN_PROBES).await;
        // Each client has a connection of its own, which the Service gives to any replica.
        let Ok(client) = Client::anonymous(address.as_str(), &authorities) else { continue };
        match client.within(Duration::from_secs(2)).get_text(&format!("/{GATE}")).await {
            Ok(_) => (since, answers) = (Instant::now(), 0),
            Err(error) => answers += u32::from(error.code().is_some()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_registered_token_is_admitted() {
    let (access, [first, second]) = (Access::default(), [(); 2].map(|()| new_token().unwrap()));
    let admitted = || [None, Some(&*first), Some(&*second), Some(&first[1..]), Some("")].map(|it| access.admits(it));
    assert!(is_token(&first) && first != second);
    assert_eq!(admitted(), [false; 5]);
    access.accept([None]);
    assert_eq!(admitted(), [true; 5]);
    access.accept([Some(first.clone())]);
    assert_eq!(admitted(), [true; 5]);
    tokio::time::advance(OVERLAP / 2).await;
    access.accept([Some(first.clone())]);
    tokio::time::advance(OVERLAP / 2).await;
    assert_eq!(admitted(), [false, true, false, false, false]);
}
