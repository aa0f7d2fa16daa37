//! Webhook signatures: Standard Webhooks in both directions, and GitHub's inward.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use oa_domain::tool::sha256_hex;
use oa_domain::{Problem, ProblemCode, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

const TOLERANCE_SECONDS: u64 = 5 * 60;

/// Refuses a secret that could sign nothing.
pub fn check_secret(field: &str, secret: &SecretString) -> Result<(), Problem> {
    key(secret).map(drop).map_err(|problem| Problem::invalid(format!("{field}: {problem}")))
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

/// Gives the delivery's id when the request is signed with `secret`.
pub fn verify(
    secret: &SecretString,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<String, Problem> {
    let header =
        |name| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
    let refuse = |detail: &str| Err(ProblemCode::Unauthenticated.because(detail));
    let mismatch =
        || refuse("the signature does not match; sign the exact body with the trigger's webhook_secret");
    if let Some(signatures) = header("webhook-signature") {
        let (Some(id), Some(seconds)) = (header("webhook-id"), header("webhook-timestamp")) else {
            return refuse("a Standard Webhook also needs the headers webhook-id and webhook-timestamp");
        };
        let expected = standard(secret, id, seconds, body)?;
        // A sender that is rotating its secret signs with both.
        let mut given =
            signatures.split(' ').filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
        if !given.any(|signature| expected.clone().verify_slice(&signature).is_ok()) {
            return mismatch();
        }
        if !seconds.parse().is_ok_and(|sent: i64| sent.abs_diff(now.0 / 1000) <= TOLERANCE_SECONDS) {
            return refuse("webhook-timestamp must be seconds since 1970, within 5 minutes of now");
        }
        Ok(id.into())
    } else if let Some(signature) = header("x-hub-signature-256") {
        let given = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
        let expected = mac(secret.expose_secret().as_bytes())?.chain_update(body);
        if expected.verify_slice(&given.unwrap_or_default()).is_err() {
            return mismatch();
        }
        Ok(header("x-github-delivery").map_or_else(|| sha256_hex(body), Into::into))
    } else {
        refuse("the request is not signed; send webhook-signature (Standard Webhooks) or x-hub-signature-256")
    }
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
    ) -> Result<String, Problem> {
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
        assert_eq!(verify_standard(ID, &format!("v1,AAAA v1a,x {SIGNATURE}"), BODY, 300), Ok(ID.into()));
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
        assert_eq!(check(GITHUB, b"Hello, World!"), Ok("d1".into()));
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
                verify(&secret, &headers, b"body", now).ok()
            };
            assert_eq!((with(&signed[2].1), with("v1,")), (Some("id".into()), None));
        }
    }
}
