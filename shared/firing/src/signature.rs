//! Webhook signatures: Standard Webhooks in both directions, and inward Svix's, Stripe's, Slack's and GitHub's.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use oa_domain::{Problem, ProblemCode, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

const TOLERANCE_SECONDS: u64 = 5 * 60;

/// Refuses a secret that could sign nothing.
pub fn check_secret(field: &str, secret: &SecretString) -> Result<(), Problem> {
    key(secret).map(drop).map_err(|problem| Problem::invalid(format!("{field}: {problem}")))
}

/// Stripe's secrets start with `whsec_` too, and are used as they stand.
pub fn check_senders_secret(field: &str, secret: &SecretString) -> Result<(), Problem> {
    let is_stripes =
        |rest: &str| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if secret.expose_secret().strip_prefix("whsec_").is_some_and(is_stripes) {
        Ok(())
    } else {
        check_secret(field, secret)
    }
}

/// The headers that sign `body` as a Standard Webhook.
pub fn sign(
    secret: &SecretString,
    id: &str,
    now: Timestamp,
    body: &[u8],
) -> Result<[(&'static str, String); 3], Problem> {
    let seconds = (now.0 / 1000).to_string();
    let signature = BASE64_STANDARD.encode(standard(secret, id, &seconds, body)?.finalize().into_bytes());
    Ok([
        ("webhook-id", id.into()),
        ("webhook-timestamp", seconds),
        ("webhook-signature", format!("v1,{signature}")),
    ])
}

/// Who signed a request, with what their headers call the delivery.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sender {
    /// Or Svix. The id is signed.
    Standard {
        id: String,
    },
    Stripe,
    Slack,
    /// The id is not signed, and there is no time.
    GitHub {
        id: Option<String>,
    },
}

pub fn verify(
    secret: &SecretString,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<Sender, Problem> {
    let header = |name: &str| {
        headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty())
    };
    let refuse = |detail: &str| ProblemCode::Unauthenticated.because(detail);
    let need = |name: &str| {
        header(name).ok_or_else(|| refuse(&format!("the signature also needs the header {name}")))
    };
    let over = |start: &str| {
        Ok::<_, Problem>(mac(secret.expose_secret().as_bytes())?.chain_update(start).chain_update(body))
    };
    let in_hex = |text: &str, prefix: &str| {
        Vec::from_iter(text.split(',').filter_map(|one| hex::decode(one.trim().strip_prefix(prefix)?).ok()))
    };
    let of_standard =
        ["webhook", "svix"].into_iter().find_map(|it| Some((it, header(&format!("{it}-signature"))?)));
    // A sender that is rotating its secret signs with both.
    let (sender, expected, given, seconds) = if let Some((prefix, signatures)) = of_standard {
        let (id, seconds) = (need(&format!("{prefix}-id"))?, need(&format!("{prefix}-timestamp"))?);
        let given =
            signatures.split(' ').filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
        (
            Sender::Standard { id: id.into() },
            standard(secret, id, seconds, body)?,
            given.collect(),
            Some(seconds),
        )
    } else if let Some(parts) = header("stripe-signature") {
        let seconds = parts.split(',').find_map(|part| part.trim().strip_prefix("t=")).unwrap_or_default();
        (Sender::Stripe, over(&format!("{seconds}."))?, in_hex(parts, "v1="), Some(seconds))
    } else if let Some(signature) = header("x-slack-signature") {
        let seconds = need("x-slack-request-timestamp")?;
        (Sender::Slack, over(&format!("v0:{seconds}:"))?, in_hex(signature, "v0="), Some(seconds))
    } else if let Some(signature) = header("x-hub-signature-256") {
        if starts_with_a_time(body) {
            return Err(refuse(
                "the body begins as the text that another sender signs, so it may be a replay",
            ));
        }
        let sender = Sender::GitHub { id: header("x-github-delivery").map(Into::into) };
        (sender, over("")?, in_hex(signature, "sha256="), None)
    } else {
        return Err(refuse(
            "the request is not signed as Standard Webhooks, Svix, Stripe, Slack or GitHub sign",
        ));
    };
    let is_fresh = |seconds: &str| {
        seconds.parse().is_ok_and(|sent: i64| sent.abs_diff(now.0 / 1000) <= TOLERANCE_SECONDS)
    };
    if !given.iter().any(|signature| expected.clone().verify_slice(signature).is_ok()) {
        Err(refuse("the signature does not match; sign the exact body with the trigger's webhook_secret"))
    } else if !seconds.is_none_or(is_fresh) {
        Err(refuse("the signature's timestamp must be seconds since 1970, within 5 minutes of now"))
    } else {
        Ok(sender)
    }
}

/// The others sign a time and then the body. GitHub signs only a body, so theirs would pass as its for ever.
fn starts_with_a_time(body: &[u8]) -> bool {
    let start = body.split(|byte| b"{[=".contains(byte)).next().unwrap_or_default();
    let mut parts = start.split(|byte| b".:".contains(byte));
    parts.next_back();
    parts.any(|part| part.len() == 10 && part.iter().all(u8::is_ascii_digit))
}

fn standard(secret: &SecretString, id: &str, seconds: &str, body: &[u8]) -> Result<Hmac<Sha256>, Problem> {
    Ok(mac(&key(secret)?)?.chain_update(format!("{id}.{seconds}.")).chain_update(body))
}

/// `whsec_` marks a key in base64. Any other secret is the key itself.
fn key(secret: &SecretString) -> Result<Vec<u8>, Problem> {
    let secret = secret.expose_secret().trim();
    let Some(encoded) = secret.strip_prefix("whsec_") else { return Ok(secret.into()) };
    let key = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok().filter(|key| !key.is_empty());
    key.ok_or_else(|| Problem::invalid("what follows `whsec_` must be a key in base64"))
}

fn mac(key: &[u8]) -> Result<Hmac<Sha256>, Problem> {
    Hmac::new_from_slice(key).map_err(|_| Problem::invalid("the secret cannot be used as a key"))
}

#[cfg(test)]
mod tests {
    use super::*;

    // The examples that the Standard Webhooks libraries and GitHub's documentation publish.
    const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    const ID: &str = "msg_p5jXN8AQM9LWM0D4loKWxJek";
    const SENT: Timestamp = Timestamp(1_614_265_330_000);
    const BODY: &[u8] = br#"{"test": 2432232314}"#;
    const SIGNATURE: &str = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
    const GITHUB: &str = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    fn verify_standard(
        id: &str,
        signatures: &str,
        body: &[u8],
        late_seconds: i64,
    ) -> Result<Sender, Problem> {
        let sent =
            [("webhook-id", id), ("webhook-timestamp", "1614265330"), ("webhook-signature", signatures)];
        verify(&SECRET.into(), &headers(&sent), body, Timestamp(SENT.0 + late_seconds * 1000))
    }

    #[test]
    fn signing_gives_the_published_signature() {
        assert_eq!(sign(&SECRET.into(), ID, SENT, BODY).unwrap()[2].1, SIGNATURE);
    }

    #[test]
    fn a_standard_signature_covers_the_id_and_body_and_lasts_five_minutes() {
        assert_eq!(
            verify_standard(ID, &format!("v1,AAAA v1a,x {SIGNATURE}"), BODY, 300),
            Ok(Sender::Standard { id: ID.into() })
        );
        assert!(verify_standard("other", SIGNATURE, BODY, 0).is_err());
        assert!(verify_standard(ID, SIGNATURE, b"{}", 0).is_err());
        assert!(verify_standard(ID, "v1,", BODY, 0).is_err());
        for late in [301, -301] {
            assert!(verify_standard(ID, SIGNATURE, BODY, late).unwrap_err().detail.contains("5 minutes"));
        }
    }

    #[test]
    fn githubs_signature_covers_the_body() {
        let check = |signature, body: &[u8]| {
            let sent = headers(&[("x-hub-signature-256", signature), ("x-github-delivery", "d1")]);
            verify(&"It's a Secret to Everybody".into(), &sent, body, SENT)
        };
        assert_eq!(check(GITHUB, b"Hello, World!"), Ok(Sender::GitHub { id: Some("d1".into()) }));
        assert!(check(GITHUB, b"Hello, World?").is_err());
        assert!(check("sha256=", b"Hello, World!").is_err());
    }

    #[test]
    fn a_secret_that_claims_to_be_base64_must_be() {
        assert!(check_secret("secret", &"plain words".into()).is_ok());
        assert!(
            ["whsec_", "whsec_not base64!"].iter().all(|&bad| check_secret("secret", &bad.into()).is_err())
        );
    }

    proptest::proptest! {
        #[test]
        fn only_a_true_signature_is_taken_among_any_others(others in "((v1,)?[A-Za-z0-9+/=,]{0,44} ){0,3}") {
            let (secret, now) = (SecretString::from("a secret"), Timestamp(1_000));
            let signed = sign(&secret, "id", now, b"body").unwrap();
            let with = |signature: &str| {
                let mut headers = HeaderMap::new();
                for (name, value) in signed.clone() {
                    let value = if name == "webhook-signature" { format!("{others}{signature}") } else { value };
                    headers.insert(name, value.parse().unwrap());
                }
                verify(&secret, &headers, b"body", now).is_ok()
            };
            assert_eq!((with(&signed[2].1), with("v1,")), (true, false));
        }
    }
}
