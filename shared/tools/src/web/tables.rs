//! The converter reads only a plain grid under one row of headers, and drops the cells of any other table.

use std::borrow::Cow;

use dom_query::{Document, NodeRef};

/// Turns each other table into lines of cells.
pub fn readable(html: &str) -> Cow<'_, str> {
    if !html.contains("<table") {
        return html.into();
    }
    let document = Document::from(html);
    for table in document.select("table").nodes() {
        let sections = table.element_children();
        let rows = Vec::from_iter(
            sections.iter().flat_map(NodeRef::element_children).filter(|it| it.has_name("tr")),
        );
        if !is_a_grid(&sections, &rows) {
            sections.iter().chain([table]).for_each(|node| node.rename("div"));
            rows.iter().for_each(flatten);
        }
    }
    document.html().to_string().into()
}

fn is_a_grid(sections: &[NodeRef<'_>], rows: &[NodeRef<'_>]) -> bool {
    let width = rows.first().map_or(0, |row| row.element_children().len());
    let is_plain = |(index, row): (usize, &NodeRef<'_>)| {
        let (cells, name) = (row.element_children(), if index == 0 { "th" } else { "td" });
        cells.len() == width && cells.iter().all(|cell| cell.has_name(name) && spans(cell).is_empty())
    };
    let is_known = |section: &NodeRef<'_>| {
        section.has_name("tbody") || (section.has_name("thead") && section.element_children().len() == 1)
    };
    sections.iter().all(is_known) && rows.iter().enumerate().all(is_plain)
}

fn flatten(row: &NodeRef<'_>) {
    row.rename("div");
    for (index, cell) in row.element_children().iter().enumerate() {
        cell.rename("span");
        cell.append_child(&row.tree.new_text(spans(cell)));
        if index > 0 {
            cell.insert_before(&row.tree.new_text(" | "));
        }
    }
}

fn spans(cell: &NodeRef<'_>) -> String {
    let said = |(attribute, what)| {
        let count = cell.attr(attribute)?.trim().parse::<u16>().ok().filter(|count| *count > 1)?;
        Some(format!(" (over {count} {what})"))
    };
    [("colspan", "columns"), ("rowspan", "rows")].into_iter().filter_map(said).collect()
}
