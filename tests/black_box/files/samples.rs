//! Small files of each kind.

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

/// Draws the page's one image over all of it.
pub const SCAN: &str = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q";

pub fn saying(line: &str) -> String {
    format!("BT /F 12 Tf 72 700 Td ({line}) Tj ET")
}

/// Each page is its content stream. `trailer` is added to the trailer.
pub fn pdf_with(pages: &[&str], trailer: &str) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + page * 2)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>".into(),
    ];
    for content in pages {
        let stream = objects.len() + 2;
        objects.push(format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents {stream} 0 R>>"));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut table) = (String::from("%PDF-1.4\n"), String::new());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = objects.len() + 1;
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

pub fn pdf(line: &str) -> Vec<u8> {
    pdf_with(&[&saying(line)], "")
}

pub fn locked_pdf() -> Vec<u8> {
    let key = "ab".repeat(32);
    pdf_with(
        &[&saying("secret")],
        &format!("/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -1/O<{key}>/U<{key}>>>"),
    )
}

pub fn picture(width: u32, height: u32) -> Vec<u8> {
    let (mut file, pixels) = (Vec::new(), vec![200; (width * height) as usize]);
    PngEncoder::new(&mut file).write_image(&pixels, width, height, ExtendedColorType::L8).unwrap();
    file
}

/// A PNG whose header claims this many pixels.
pub fn claiming(width: u32, height: u32) -> Vec<u8> {
    let (mut file, mut checksum) = (picture(1, 1), flate2::Crc::new());
    file[16..24].copy_from_slice(&[width.to_be_bytes(), height.to_be_bytes()].concat());
    checksum.update(&file[12..29]);
    file[29..33].copy_from_slice(&checksum.sum().to_be_bytes());
    file
}

pub fn wav() -> Vec<u8> {
    oa_domain::speech::Audio::silence().bytes.into()
}

pub fn in_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}
