//! Telling Slack's requests from anyone else's.

use std::time::{Duration, SystemTime};

use glas_core::{Code, Error, ExposeSecret as _, Result, SecretString, text};
use hmac::{Hmac, KeyInit as _, Mac as _};
use hyper::HeaderMap;
use sha2::Sha256;

/// How far a request's time may be from ours. Within it, the inbox knows a repeated message.
const WINDOW: Duration = Duration::from_mins(5);

pub(crate) struct SigningKey(Hmac<Sha256>);

/// A recent signature, yet to be checked against the request's body.
pub(crate) struct UnverifiedSignature {
    mac: Hmac<Sha256>,
    signature: Vec<u8>,
}

impl SigningKey {
    pub(crate) fn new(secret: &SecretString) -> Result<Self> {
        let secret = text::without_bom(secret.expose_secret()).trim();
        let is_plausible = secret.len() >= 16 && secret.bytes().all(|c| c.is_ascii_alphanumeric());
        let key = Hmac::new_from_slice(secret.as_bytes()).ok().filter(|_| is_plausible);
        key.map(Self).ok_or_else(|| {
            let cause = "the credential of `signing_secret` is not a signing secret";
            Error::new(Code::CREDENTIAL_UNAVAILABLE, cause)
                .hint("give it the Signing Secret from the app's page Basic Information")
        })
    }

    pub(crate) fn claim(
        &self,
        headers: &HeaderMap,
        now: SystemTime,
    ) -> Result<UnverifiedSignature, &'static str> {
        let header = |name| headers.get(name)?.to_str().ok();
        let digits = header("x-slack-signature").and_then(|value| value.strip_prefix("v0="));
        let signature = digits.and_then(|digits| hex::decode(digits).ok());
        let (signature, time) =
            signature.zip(header("x-slack-request-timestamp")).ok_or("it is not signed")?;
        let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        if !time.parse().is_ok_and(|then: u64| then.abs_diff(now) <= WINDOW.as_secs()) {
            return Err("its time is more than five minutes from this machine's");
        }
        Ok(UnverifiedSignature {
            mac: self.0.clone().chain_update(format!("v0:{time}:")),
            signature,
        })
    }
}

impl UnverifiedSignature {
    /// Compares in constant time.
    pub(crate) fn verify(self, body: &[u8]) -> Result<(), &'static str> {
        let verdict = self.mac.chain_update(body).verify_slice(&self.signature);
        verdict.map_err(|_| "its signature does not fit `signing_secret`")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_its_own_body_and_five_minutes() {
        let key = SigningKey::new(&"\u{feff}0123456789abcdef\r\n".into()).unwrap();
        let verdict = |time: &str, body: &str, now| {
            // printf 'v0:1000:{}' | openssl dgst -sha256 -hmac 0123456789abcdef
            let signature = "v0=0408fc69f9bf4014a7002a8d7da314170748fc8226613225c9a8de20938f475a";
            let mut headers = HeaderMap::new();
            headers.insert("x-slack-signature", signature.parse().unwrap());
            headers.insert("x-slack-request-timestamp", time.parse().unwrap());
            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(now);
            key.claim(&headers, now)?.verify(body.as_bytes())
        };
        let holds = [699, 700, 1300, 1301].map(|now| verdict("1000", "{}", now).is_ok());
        assert_eq!(holds, [false, true, true, false]);
        for (time, body) in [("1001", "{}"), ("1000", "{} "), ("-1", "{}"), ("", "{}")] {
            assert!(verdict(time, body, 1000).is_err(), "{time} {body}");
        }
    }
}
