//! From the glyphs that a page draws to its lines, in the order in which it draws them.

use hayro_interpret::font::{Glyph, GlyphRun, PositionedGlyph};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::dict::keys::CONTENTS;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, interpret_page,
};
use unicode_bidi::ParagraphBidiInfo;

/// The units of a glyph's space.
const EM: f64 = 1000.0;
/// Distances, in ems. Kerning is less than a tenth, and a narrow space is a fifth.
const SPACE: f64 = 0.15;
const COLUMN: f64 = 1.5;
const LINE: f64 = 0.6;
const PARAGRAPH: f64 = 1.8;
/// A scanner may stamp its name or a number on each page.
const CHARACTERS_OF_A_STAMP: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    Scanned,
    Unmapped,
    Damaged,
}

#[derive(Clone, Copy)]
struct Pen {
    start: Point,
    end: Point,
    direction: Vec2,
    size: f64,
}

#[derive(Default)]
struct Lines {
    text: String,
    last: Option<Pen>,
    /// Where the last run of glyphs began, and what it said.
    last_run: Option<(Point, String)>,
    glyphs: usize,
    unmapped: usize,
    has_paths: bool,
    image_area: f64,
}

pub fn read<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    settings: InterpreterSettings,
) -> (String, Option<Flaw>) {
    let (mut lines, (width, height)) = (Lines::default(), page.base_dimensions());
    let everywhere = Rect::new(-1e6, -1e6, 1e6, 1e6);
    interpret_page(
        page,
        &mut Context::new(Affine::IDENTITY, everywhere, cache, page.xref(), settings),
        &mut lines,
    );
    let text =
        Vec::from_iter(lines.text.trim().lines().map(|line| in_reading_order(line.trim_end()))).join("\n");
    let is_mostly_a_picture = lines.image_area > f64::from(width * height) / 2.0;
    let flaw = if lines.unmapped * 20 > lines.glyphs {
        Some(Flaw::Unmapped)
    } else if text.is_empty() && (lines.has_paths || lines.image_area > 0.0)
        || is_mostly_a_picture && lines.glyphs < CHARACTERS_OF_A_STAMP
    {
        Some(Flaw::Scanned)
    } else {
        (page.raw().contains_key(CONTENTS) && page.page_stream().is_none()).then_some(Flaw::Damaged)
    };
    (text, flaw)
}

/// Hebrew and Arabic are drawn from the left too. The rules that put text in that order also take it back out.
fn in_reading_order(line: &str) -> String {
    if line.is_ascii() {
        line.into()
    } else {
        ParagraphBidiInfo::new(line, None).reorder_line(0..line.len()).into()
    }
}

fn characters(glyph: &Glyph<'_>) -> Option<String> {
    let text = match glyph.as_unicode()? {
        BfString::Char('\u{fb00}') => "ff".into(),
        BfString::Char('\u{fb01}') => "fi".into(),
        BfString::Char('\u{fb02}') => "fl".into(),
        BfString::Char('\u{fb03}') => "ffi".into(),
        BfString::Char('\u{fb04}') => "ffl".into(),
        BfString::Char(one) => one.to_string(),
        BfString::String(many) => many,
    };
    let text = text.replace(char::is_whitespace, " ");
    (!text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)).then_some(text)
}

impl Pen {
    fn of(glyph: &PositionedGlyph<'_>, page: Affine, mode: WritingMode) -> Self {
        let (transform, is_vertical) = (page * glyph.transform(), mode == WritingMode::Vertical);
        let width = match &**glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let step = |x, y| transform * Point::new(x, y) - transform * Point::ZERO;
        let (start, em) = (transform * Point::ZERO, if is_vertical { step(0.0, -EM) } else { step(EM, 0.0) });
        let advance = if is_vertical { 1.0 } else { width.map_or(0.5, |width| f64::from(width) / EM) };
        Self { start, end: start + em * advance, direction: em.normalize(), size: step(0.0, EM).length() }
    }

    /// What stands between this glyph and the next.
    fn gap_to(self, next: Self) -> &'static str {
        let (moved, size) = (next.start - self.end, self.size.max(next.size));
        let (along, across) = (moved.dot(self.direction) / size, moved.cross(self.direction).abs() / size);
        if across > PARAGRAPH {
            "\n\n"
        } else if across > LINE || self.direction.dot(next.direction) < 0.9 {
            "\n"
        } else if along.abs() > COLUMN {
            "\t"
        } else if along > SPACE {
            " "
        } else {
            ""
        }
    }
}

impl Device<'_> for Lines {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        let glyphs = Vec::from_iter(
            run.glyphs().iter().map(|it| (Pen::of(it, props.transform, run.writing_mode()), characters(it))),
        );
        let Some((first, _)) = glyphs.first() else { return };
        // Outlined and mock-bold text is drawn twice.
        let said: String = glyphs.iter().filter_map(|(_, text)| text.as_deref()).collect();
        let before = self.last_run.replace((first.start, said.clone()));
        if before.is_some_and(|(start, text)| text == said && start.distance(first.start) < first.size / 10.0)
        {
            return;
        }
        for (pen, text) in glyphs {
            let gap = self.last.replace(pen).map_or("", |last| last.gap_to(pen));
            self.glyphs += 1;
            self.unmapped += usize::from(text.is_none());
            let text = text.as_deref().unwrap_or("\u{fffd}");
            if gap != " " || !(self.text.ends_with(' ') || text == " ") {
                self.text += gap;
            }
            self.text += text;
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {
        self.has_paths = true;
    }

    fn draw_image(&mut self, image: Image<'_, '_>, props: ImageDrawProps<'_>) {
        self.image_area +=
            props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
