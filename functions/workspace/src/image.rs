//! Scaling an image down.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Rgba, RgbaImage};
use oa_domain::limits::MIB;
use oa_ports::workspace::{Bounds, Unusable};

use crate::limits::DECODED_IMAGE;

/// Vendors shrink a photograph to less than this themselves.
const SIDE_OF_A_PHOTOGRAPH: u32 = 4_096;
/// The better filter takes 16 bytes for each pixel.
const FILTERED_PIXELS: u64 = 16_000_000;
const QUALITY: u8 = 85;

pub fn scale(bytes: &[u8], bounds: Bounds) -> Result<Vec<u8>, Unusable> {
    try_scale(bytes, bounds).map_err(|error| match error {
        ImageError::Limits(_) => format!("it would take more than {} MiB to decode", DECODED_IMAGE / MIB),
        error => format!("it is damaged ({error})"),
    })
}

fn try_scale(bytes: &[u8], bounds: Bounds) -> ImageResult<Vec<u8>> {
    let (reader, mut limits) =
        (ImageReader::new(Cursor::new(bytes)).with_guessed_format()?, image::Limits::default());
    let is_a_photograph = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    limits.max_alloc = Some(DECODED_IMAGE as u64);
    limits.reserve(decoder.total_bytes())?;
    let (orientation, mut image) = (decoder.orientation()?, DynamicImage::from_decoder(decoder)?);
    let mut side = if is_a_photograph { bounds.side.min(SIDE_OF_A_PHOTOGRAPH) } else { bounds.side };
    image = within(image, side);
    // The new file has no Exif to say which way is up.
    image.apply_orientation(orientation);
    let mut encoded = Vec::new();
    // JPEG blurs a screenshot's text, so it is only for what does not fit otherwise.
    if !is_a_photograph {
        image.write_to(Cursor::new(&mut encoded), ImageFormat::Png)?;
    }
    while encoded.is_empty() || encoded.len() > bounds.bytes {
        encoded.clear();
        JpegEncoder::new_with_quality(&mut encoded, QUALITY).encode_image(&on_white(&image).into_rgb8())?;
        if encoded.len() > bounds.bytes {
            side = image.width().max(image.height()) / 3 * 2;
            image = within(image, side);
        }
    }
    Ok(encoded)
}

fn within(image: DynamicImage, side: u32) -> DynamicImage {
    match u64::from(image.width()) * u64::from(image.height()) {
        _ if image.width().max(image.height()) <= side => image,
        ..=FILTERED_PIXELS => image.resize(side, side, FilterType::Triangle),
        _ => image.thumbnail(side, side),
    }
}

fn on_white(image: &DynamicImage) -> DynamicImage {
    if !image.color().has_alpha() {
        return image.clone();
    }
    let mut sheet = RgbaImage::from_pixel(image.width(), image.height(), Rgba([u8::MAX; 4]));
    imageops::overlay(&mut sheet, image, 0, 0);
    sheet.into()
}
