//! The providers that the vendors' usual environment variables describe.

use oa_api::SuppliedProvider;
use oa_plugin::kinds::{API_KEY, BASE_URL};
use url::Url;

use crate::StartError;

/// Each kind, the variables that may hold its key, and the one that its vendor's SDK reads for a URL.
const VENDORS: [(&str, &[&str], &str); 3] = [
    ("anthropic", &["ANTHROPIC_API_KEY"], "ANTHROPIC_BASE_URL"),
    ("openai", &["OPENAI_API_KEY"], "OPENAI_BASE_URL"),
    ("gemini", &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "GOOGLE_GEMINI_BASE_URL"),
];
const OLLAMA_PORT: u16 = 11434;

pub(crate) fn providers(env: impl Fn(&str) -> Option<String>) -> Result<Vec<SuppliedProvider>, StartError> {
    let env = |name: &str| env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    let mut providers = Vec::new();
    for (kind, keys, url) in VENDORS {
        if let Some(key) = keys.iter().find_map(|name| env(name)) {
            // A key that was issued by a gateway must go to that gateway, and not to the vendor.
            let url = env(url).map(|url| (BASE_URL, url));
            providers.extend(provider(kind, kind, url.into_iter().chain([(API_KEY, key)])));
        }
    }
    if let Some(host) = env("OLLAMA_HOST") {
        let url = ollama_url(&host).ok_or(StartError::OllamaHost)?;
        let kind = if url.ends_with("/v1") { "openai-compatible" } else { "ollama" };
        providers.extend(provider("ollama", kind, [(BASE_URL, url)]));
    }
    Ok(providers)
}

fn provider(
    name: &str,
    kind: &str,
    settings: impl IntoIterator<Item = (&'static str, String)>,
) -> Option<SuppliedProvider> {
    let settings = settings.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    Some(SuppliedProvider { name: name.parse().ok()?, kind: kind.parse().ok()?, settings })
}

/// The variable also tells Ollama's server where to listen, so it may name every interface, or none.
fn ollama_url(host: &str) -> Option<String> {
    let mut url = match host {
        _ if host.contains("://") => Url::parse(host).ok()?,
        _ if host.starts_with(':') => Url::parse(&format!("http://127.0.0.1{host}")).ok()?,
        _ if has_port(host) => Url::parse(&format!("http://{host}")).ok()?,
        _ => Url::parse(&format!("http://{host}:{OLLAMA_PORT}")).ok()?,
    };
    if matches!(url.host_str()?, "0.0.0.0" | "[::]") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    matches!(url.scheme(), "http" | "https").then(|| url.as_str().trim_end_matches('/').into())
}

fn has_port(host: &str) -> bool {
    host.rsplit(']').next().is_some_and(|after_address| after_address.contains(':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_is_read_in_each_form_that_ollama_takes() {
        for (host, url) in [
            ("0.0.0.0", "http://127.0.0.1:11434"),
            (":8080", "http://127.0.0.1:8080"),
            ("[::1]", "http://[::1]:11434"),
            ("gpu.lan:80", "http://gpu.lan"),
            ("https://gpu.example/ollama/", "https://gpu.example/ollama"),
            ("http://localhost:11434/v1", "http://localhost:11434/v1"),
        ] {
            assert_eq!(ollama_url(host).as_deref(), Some(url));
        }
        assert_eq!((ollama_url("two words"), ollama_url("ftp://x")), (None, None));
    }

    #[test]
    fn a_vendor_is_supplied_only_when_its_key_has_a_value() {
        let env = [("ANTHROPIC_API_KEY", " "), ("GOOGLE_API_KEY", "g\r\n"), ("OPENAI_BASE_URL", "http://x")];
        let found =
            providers(|name| env.iter().find(|(n, _)| *n == name).map(|(_, v)| v.to_string())).unwrap();
        let found: Vec<_> = found.iter().map(|p| (p.name.as_str(), p.settings[API_KEY].as_str())).collect();
        assert_eq!(found, [("gemini", Some("g"))]);
    }
}
