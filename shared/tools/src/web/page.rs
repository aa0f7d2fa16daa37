//! Fetching a page and reading it as text.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use oa_domain::limits::{ATTACHMENT_BYTES, TOOL_RESULT_BYTES};
use oa_domain::model::MediaKind;
use oa_domain::text::clip;
use oa_domain::tool::{ToolFile, ToolOutput};
use oa_net::{NetError, Request};
use url::Url;

use super::html::{self, Extent, PastLimit};

const ACCEPT: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
const ERROR_PAGE_BYTES: usize = 1_000;

#[derive(Debug, thiserror::Error)]
enum FetchError {
    #[error("not a URL ({0}); give a whole one, such as https://example.com/page")]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    PastLimit(#[from] PastLimit),
    #[error("the page's text is larger than the limit of 8 MiB")]
    TooLarge,
    #[error("the page could not be converted")]
    Crashed(#[from] tokio::task::JoinError),
}

pub async fn fetch(net: &oa_net::Client, url: &str, extent: Extent) -> ToolOutput {
    try_fetch(net, url, extent).await.unwrap_or_else(ToolOutput::error)
}

async fn try_fetch(net: &oa_net::Client, url: &str, extent: Extent) -> Result<ToolOutput, FetchError> {
    let reply = net.send(Request::get(url.parse()?).header("accept", ACCEPT).limit(ATTACHMENT_BYTES)).await?;
    let (status, url) = (reply.status(), reply.url().clone());
    let kind = reply.header("content-type").and_then(|kind| kind.parse().ok()).unwrap_or(mime::TEXT_HTML);
    // Only a file may be larger than a page.
    let body = if oa_media::is_text(kind.essence_str()) { reply.limited(TOOL_RESULT_BYTES) } else { reply }
        .bytes()
        .await?;
    // A large page takes long enough to convert that other runs would notice.
    let page = tokio::task::spawn_blocking(move || read(&body, &kind, &url, extent)).await?;
    if status.is_success() {
        return page;
    }
    let said = page.map(|page| page.text).unwrap_or_default();
    Ok(ToolOutput::error(
        format!("the server answered HTTP {status}\n\n{}", clip(&said, ERROR_PAGE_BYTES)).trim_end(),
    ))
}

fn read(body: &Bytes, kind: &Mime, url: &Url, extent: Extent) -> Result<ToolOutput, FetchError> {
    let essence = kind.essence_str();
    let found = oa_media::content_type(body, Some(kind.as_ref()), None);
    if MediaKind::of(&found).is_some() || !oa_media::is_text(essence) {
        let name = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        return Ok(ToolOutput::file(ToolFile {
            name: oa_domain::files::name_in(&name),
            content_type: found,
            bytes: body.clone(),
        }));
    }
    let is_html = matches!(essence, "text/html" | "application/xhtml+xml");
    let charset = (kind.get_param(mime::CHARSET))
        .and_then(|label| Encoding::for_label(label.as_str().as_bytes()))
        .or_else(|| charset_of_xml(body))
        .or_else(|| is_html.then(|| html::declared_charset(body))?);
    let (text, charset, is_damaged) = charset.unwrap_or(UTF_8).decode(body);
    let mut text = if is_html { html::markdown(&text, url, extent)? } else { text.into_owned() };
    if is_damaged {
        text =
            format!("[Some of the page is not valid {}, and shows as \u{fffd}.]\n\n{text}", charset.name());
    }
    match text {
        _ if text.len() > TOOL_RESULT_BYTES => Err(FetchError::TooLarge),
        _ if text.trim().is_empty() => {
            Ok(ToolOutput::text("The page has no text. Its scripts were not run."))
        }
        _ => Ok(ToolOutput::text(text)),
    }
}

fn charset_of_xml(body: &[u8]) -> Option<&'static Encoding> {
    let declaration =
        str::from_utf8(body.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?).ok()?;
    let label = declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(body: &[u8], kind: &str) -> Result<String, String> {
        let read = read(
            &body.to_vec().into(),
            &kind.parse().unwrap(),
            &"https://example.com/a/b".parse().unwrap(),
            Extent::Main,
        );
        read.map(|page| page.text).map_err(|error| error.to_string())
    }

    #[test]
    fn a_page_reads_the_same_wherever_its_charset_is_stated() {
        let utf16: Vec<_> = "\u{feff}<p>café</p>".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (body, kind) in [
            ("<p>café</p>".as_bytes(), "text/html"),
            (b"<p>caf\xe9</p>", "text/html; charset=ISO-8859-1"),
            (b"<meta charset='utf-8'><p>caf\xe9</p>", "text/html; charset=\"latin1\""),
            (b"<META CHARSET=windows-1252><p>caf\xe9</p>", "text/html"),
            (b"<meta http-equiv=Content-Type content='text/html; charset=latin1'><p>caf\xe9", "text/html"),
            ("<meta charset=utf-16><p>café</p>".as_bytes(), "text/html"),
            (&utf16, "text/html; charset=latin1"),
            (b"caf\xe9", "text/plain; charset=latin1"),
        ] {
            assert_eq!(page(body, kind).as_deref(), Ok("café"), "{kind} {body:?}");
        }
        assert_eq!(page(b"<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "text/html").as_deref(), Ok("日本"));
    }

    #[test]
    fn a_feed_is_read_in_the_charset_that_it_declares_and_damage_is_named() {
        let feed = page(b"<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xe9</a>", "application/rss+xml");
        assert!(feed.unwrap().ends_with("<a>café</a>"));
        assert!(page(b"caf\xe9", "text/plain").unwrap().starts_with("[Some of the page is not valid UTF-8"));
    }

    #[test]
    fn data_is_left_as_it_is_and_a_file_is_known_by_its_bytes() {
        assert_eq!(page(br#"{"a": "<b>"}"#, "application/ld+json").as_deref(), Ok(r#"{"a": "<b>"}"#));
        assert_eq!(page(b"%PDF-1.4", "text/html").as_deref(), Ok("[application/pdf, 8 bytes]"));
    }

    proptest::proptest! {
        #[test]
        fn a_charset_is_found_after_any_text(bytes in proptest::collection::vec(0x3du8..=0xff, 0..64)) {
            let page = [bytes.as_slice(), b"<meta charset=shift_jis>".as_slice()].concat();
            assert_eq!(html::declared_charset(&page), Some(encoding_rs::SHIFT_JIS));
            assert_eq!(html::declared_charset(&bytes), None);
        }
    }
}
