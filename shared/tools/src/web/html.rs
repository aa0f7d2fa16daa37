//! The main text of an HTML page, as Markdown.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use dom_query::{Document, NodeId};
use dom_smoothie::Readability;
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, Options};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::Tracer;
use oa_domain::limits::{KIB, MIB};
use oa_domain::text::head;
use url::Url;

use super::tables;

/// Parsing takes time by the square of the depth, and converting takes stack by it.
const DEPTH: usize = 200;
const NODES: usize = 300_000;
const ATTRIBUTE_BYTES: usize = 16 * MIB;
/// One tag takes time by the square of its number of attributes.
const PARSE_TIME: Duration = Duration::from_secs(20);
/// Finding the main text takes several passes and copies, so a larger page is converted whole.
const READABLE_BYTES: usize = 2 * MIB;
const PROSE_KEPT_PERCENT: usize = 90;
const FRAME: &str = "a, nav, header, footer, aside, button, select, dialog, [hidden], [aria-hidden=true], \
    [role=navigation], [role=banner], [role=contentinfo], [role=complementary], [role=dialog]";
const SHADOW_ROOT: &str = "template[shadowrootmode]";
const NOT_TEXT: &str = "script, style, template, img[src^='data:']";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PastLimit {
    #[error("the page's HTML nests more than the limit of {DEPTH} elements deep")]
    Depth,
    #[error("the page's HTML has more than the limit of {NODES} elements and runs of text")]
    Nodes,
    #[error("the page's links and other attributes come to more than the limit of {} MiB", ATTRIBUTE_BYTES / MIB)]
    Attributes,
    #[error("the page's HTML took longer to parse than the limit of {} s", PARSE_TIME.as_secs())]
    Time,
}

/// What a `<meta>` near the start says. A page that can be read this far as ASCII is not UTF-16.
pub fn declared_charset(html: &[u8]) -> Option<&'static Encoding> {
    let start = Document::from(&*String::from_utf8_lossy(&html[..html.len().min(4 * KIB)]));
    let label = start.select("meta").nodes().iter().find_map(|meta| {
        let in_content = || Some(meta.attr("content")?.to_lowercase().split_once("charset=")?.1.to_owned());
        meta.attr("charset").map(|label| label.to_string()).or_else(in_content)
    })?;
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}

/// How much of a page to give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Main,
    Whole,
}

pub fn markdown(html: &str, url: &Url, extent: Extent) -> Result<String, PastLimit> {
    let document = parse(html, url)?;
    document.select(NOT_TEXT).remove();
    keep_labels_of_drawings(&document);
    // oa runs no script, and shows no frame.
    document.select("body noscript").rename("div");
    for frame in document.select("iframe").nodes() {
        frame.rename("a");
        frame.set_text(if frame.has_attr("src") { "embedded page" } else { "" });
        frame.set_attr("href", &frame.attr_or("src", ""));
    }
    make_links_absolute(&document, url);
    let title = document.select_single("title").text().split_whitespace().collect::<Vec<_>>().join(" ");
    let (whole, all) = (document.select("body").html(), Letters::of(&document));
    let article = (extent == Extent::Main && whole.len() <= READABLE_BYTES)
        .then(|| Readability::with_document(document, Some(url.as_str()), None).ok()?.parse().ok())
        .flatten()
        .map(|article| (Letters::of(&Document::from(article.content.clone())), article.content))
        // It takes a thread's replies, or all but one of a list's entries, for clutter.
        .filter(|(kept, _)| (kept.prose + letters(&title)) * 100 >= all.prose * PROSE_KEPT_PERCENT);
    let (left_out, main) =
        article.map_or((0, whole), |(kept, content)| (all.shown.saturating_sub(kept.shown), content));
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let text = HtmlToMarkdown::builder()
        .options(options)
        .build()
        .convert(tables::readable(&main))
        .unwrap_or_default();
    let heading = if title.is_empty() { title } else { format!("# {title}\n\n") };
    // First, because a long result is cut.
    let note = match left_out {
        0 => String::new(),
        _ => format!(
            "[Left out: {left_out} characters around the main text. Set `whole` for all of the page.]\n\n"
        ),
    };
    Ok(format!("{heading}{note}{text}"))
}

/// How many characters a page shows, other than spaces.
struct Letters {
    shown: usize,
    /// Those outside its links and its frame.
    prose: usize,
}

impl Letters {
    fn of(document: &Document) -> Self {
        let frame: HashSet<_> = document.select(FRAME).nodes().iter().map(|node| node.id).collect();
        let mut count = Self { shown: 0, prose: 0 };
        for node in document.body().iter().flat_map(|body| body.descendants_it()).filter(|it| it.is_text()) {
            let here = letters(&node.text());
            count.shown += here;
            if !node.ancestors_it(None).any(|above| frame.contains(&above.id)) {
                count.prose += here;
            }
        }
        count
    }
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// A chart's figures are often only there.
fn keep_labels_of_drawings(document: &Document) {
    for drawing in document.select("svg:not(svg svg)").iter() {
        let labels = drawing.select("text, foreignObject:not(foreignObject foreignObject)").iter();
        let labels = Vec::from_iter(labels.map(|label| format!(" {} ", label.text())));
        drawing.set_text(&labels.concat());
        drawing.rename("span");
    }
}

/// A browser shows a declarative shadow root, which the parser keeps apart like any template.
fn attach_shadow_roots(document: &Document) {
    let mut roots = document.select(SHADOW_ROOT).nodes().to_vec();
    while let Some(root) = roots.pop() {
        let contents = root.element_ref().and_then(|element| element.template_contents);
        let Some(contents) = contents.and_then(|id| document.tree.get(&id)) else { continue };
        let shown = document.tree.new_element("div");
        contents.children().iter().for_each(|child| shown.append_child(child));
        root.replace_with(&shown);
        roots.extend(dom_query::Selection::from(shown).select(SHADOW_ROOT).nodes().iter().cloned());
    }
}

fn make_links_absolute(document: &Document, url: &Url) {
    let base = document.base_uri().and_then(|base| url.join(&base).ok());
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in document.select(selector).nodes() {
            if let Some(to) = node.attr(attribute).and_then(|to| base.as_ref().unwrap_or(url).join(&to).ok())
            {
                node.set_attr(attribute, to.as_str());
            }
        }
    }
}

/// Parses in parts, to stop early in a page that would take all the time or memory there is.
fn parse(mut html: &str, url: &Url) -> Result<Document, PastLimit> {
    let (started, mut options) = (Instant::now(), html5ever::ParseOpts::default());
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(Document::default(), options);
    while !html.is_empty() {
        let part = head(html, KIB);
        html = &html[part.len()..];
        parser.process(part.into());
        let (builder, held) = (&parser.tokenizer.sink, Tally::default());
        builder.trace_handles(&held);
        if held.0.get() > 2 * DEPTH {
            return Err(PastLimit::Depth);
        } else if builder.sink.tree.len() > NODES {
            return Err(PastLimit::Nodes);
        } else if started.elapsed() > PARSE_TIME {
            return Err(PastLimit::Time);
        }
    }
    let document = parser.finish();
    attach_shadow_roots(&document);
    check_shape(&document, url).map(|()| document)
}

/// A small page can grow: the parser copies an unclosed element into each paragraph after it, and
/// every link gains the base URL.
fn check_shape(document: &Document, url: &Url) -> Result<(), PastLimit> {
    let base = url.as_str().len() + document.base_uri().map_or(0, |base| base.len());
    let mut bytes = 0;
    for node in document.root().descendants_it() {
        let links = usize::from(node.has_attr("href") || node.has_attr("src"));
        bytes +=
            links * base + node.attrs().iter().map(|a| a.name.local.len() + a.value.len()).sum::<usize>();
        if bytes > ATTRIBUTE_BYTES {
            return Err(PastLimit::Attributes);
        } else if node.ancestors_it(None).nth(DEPTH).is_some() {
            return Err(PastLimit::Depth);
        }
    }
    Ok(())
}

/// Counts the elements that the parser holds: each open one, and a second time if it is formatting.
#[derive(Default)]
struct Tally(Cell<usize>);

impl Tracer for Tally {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.update(|count| count + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(html: &str) -> Result<String, PastLimit> {
        super::markdown(html, &"https://example.com/docs/page".parse().unwrap(), Extent::Main)
    }

    #[test]
    fn a_page_keeps_its_article_and_loses_what_is_around_it() {
        let prose =
            "Tides rise and fall twice a day, pulled by the moon, and more weakly by the sun. ".repeat(9);
        let text = markdown(&format!(
            "<title>Tides</title><script>track()</script><nav><a href=/>Home</a></nav>\
             <article><h2>Causes</h2><p>{prose}See <a href=moon>the moon</a>.</p><ul><li>spring<li>neap</ul>\
             <img src='data:image/png;base64,AAAA'></article><footer>Cookie policy</footer>"
        ));
        let text = text.unwrap();
        assert!(text.starts_with("# Tides\n\n[Left out: 16 characters"), "{text}");
        assert!(text.contains("page.]\n\n## Causes\n\nTides rise"), "{text}");
        assert!(text.ends_with("[the moon](https://example.com/docs/moon).\n\n- spring\n- neap"), "{text}");
    }

    #[test]
    fn a_thread_keeps_its_replies() {
        let post =
            "The export fails with a timeout, on every file that is larger than a megabyte. ".repeat(9);
        let reply = "<div class=comment><p>It is fixed in version 2.1, by streaming the file.</p></div>";
        let html = format!("<article><p>{post}</p></article><div id=comments>{}</div>", reply.repeat(3));
        assert_eq!(markdown(&html).unwrap().matches("fixed in version 2.1").count(), 3);
    }

    #[test]
    fn a_table_keeps_every_cell_and_a_page_what_it_shows_without_scripts() {
        let table = "<table><tr><th>plan<th>price<tr><th>Basic<td>5<tr><td colspan=2>Ask us</table>";
        assert_eq!(markdown(table).unwrap(), "plan | price\n\nBasic | 5\n\nAsk us (over 2 columns)");
        assert!(markdown("<table><tr><th>plan<tr><td>Basic</table>").unwrap().ends_with("| Basic |"));
        assert_eq!(markdown("<body><noscript><p>A post</p></noscript>").unwrap(), "A post");
    }

    #[test]
    fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
        for tag in ["<div>", "<blockquote>", "<b>", "<ul><li>", "<table><tr><td>"] {
            let depth = (DEPTH - 10) / (tag.matches('<').count() + tag.matches("table").count());
            assert!(markdown(&(tag.repeat(depth) + "deep")).unwrap().contains("deep"), "{tag}");
            assert_eq!(markdown(&tag.repeat(500_000)), Err(PastLimit::Depth), "{tag}");
        }
        for start in ["<table>", "<template>"] {
            assert_eq!(
                markdown(&(start.to_owned() + &"<div>".repeat(500_000))),
                Err(PastLimit::Depth),
                "{start}"
            );
        }
    }

    #[test]
    fn a_small_page_that_would_grow_without_bound_is_refused() {
        let (long, paragraphs) = ("x".repeat(100 * KIB), "<p>x".repeat(5_000));
        let unclosed: String = (0..100).map(|n| format!("<b id={n}>")).collect();
        assert_eq!(markdown(&format!("<p>{unclosed}{paragraphs}")), Err(PastLimit::Nodes));
        assert_eq!(markdown(&format!("<p><b title={long}>{paragraphs}")), Err(PastLimit::Attributes));
        let links = "<a href=a>x</a>".repeat(1_000);
        assert_eq!(markdown(&format!("<base href=/{long}/>{links}")), Err(PastLimit::Attributes));
    }

    #[test]
    fn a_charts_labels_and_shadow_roots_are_text_and_other_templates_are_not() {
        let page = "<p>Sales</p><svg><title>icon</title><text>Q1</text><text>42</text></svg>\
            <x-card><template shadowrootmode=open><p>Open daily</p>\
            <x-in><template shadowrootmode=closed>from nine</template></x-in></template></x-card>\
            <template>unused</template>";
        let text = markdown(page).unwrap();
        assert!(["Q1 42", "Open daily", "from nine"].iter().all(|shown| text.contains(shown)), "{text}");
        assert!(!text.contains("unused") && !text.contains("icon"), "{text}");
    }
}
