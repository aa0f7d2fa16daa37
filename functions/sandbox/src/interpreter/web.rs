//! The parsers behind `URL`, `URLSearchParams` and `TextDecoder`.

use rquickjs::{Ctx, Exception, Function, Object};
use url::{Url, form_urlencoded, quirks};

/// The classes of `js/web.js`. They are compiled at first use, which most calls never come to.
pub fn load<'js>(ctx: Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("parseUrl", Function::new(ctx.clone(), parse_url)?)?;
    native.set("urlPart", Function::new(ctx.clone(), url_part)?)?;
    native.set("withUrlPart", Function::new(ctx.clone(), with_url_part)?)?;
    native.set("parseQuery", Function::new(ctx.clone(), parse_query)?)?;
    native.set("encodeQueryPart", Function::new(ctx.clone(), encode_query_part)?)?;
    native.set("decodeUtf8", Function::new(ctx.clone(), decode_utf8)?)?;
    ctx.eval::<Function, _>(include_str!("../js/web.js"))?.call((native,))
}

fn parse_url(input: String, base: Option<String>) -> Option<String> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(&input).ok().map(Into::into)
}

fn url_part(href: String, part: String) -> Option<String> {
    let url = Url::parse(&href).ok()?;
    let value = match part.as_str() {
        "origin" => return Some(quirks::origin(&url)),
        "protocol" => quirks::protocol(&url),
        "username" => quirks::username(&url),
        "password" => quirks::password(&url),
        "host" => quirks::host(&url),
        "hostname" => quirks::hostname(&url),
        "port" => quirks::port(&url),
        "pathname" => quirks::pathname(&url),
        "search" => quirks::search(&url),
        "hash" => quirks::hash(&url),
        _ => quirks::href(&url),
    };
    Some(value.into())
}

fn with_url_part(ctx: Ctx<'_>, href: String, part: String, value: String) -> rquickjs::Result<String> {
    let invalid = |_| Exception::throw_type(&ctx, "Invalid URL");
    let mut url = Url::parse(&href).map_err(invalid)?;
    // As in a browser, a value that does not fit its part is ignored.
    match part.as_str() {
        "href" => quirks::set_href(&mut url, &value).map_err(invalid)?,
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    Ok(url.into())
}

/// Built in the interpreter's memory, where the limit applies: a short query can be many pairs.
fn parse_query<'js>(ctx: Ctx<'js>, query: String) -> rquickjs::Result<rquickjs::Array<'js>> {
    let pairs = rquickjs::Array::new(ctx)?;
    for (index, (name, value)) in form_urlencoded::parse(query.as_bytes()).enumerate() {
        pairs.set(index, vec![&*name, &*value])?;
    }
    Ok(pairs)
}

fn encode_query_part(text: String) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Takes one byte for each character.
fn decode_utf8(bytes: String) -> String {
    String::from_utf8_lossy(&bytes.chars().map(|byte| byte as u8).collect::<Vec<_>>()).into_owned()
}
