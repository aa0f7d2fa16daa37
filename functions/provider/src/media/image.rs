//! An image that is too large for its model is scaled down, once.

use oa_domain::limits::{FILE_BYTES, MIB};
use oa_domain::model::{Failure, Media};
use oa_ports::workspace::{Bounds, LINK_LIFETIME, ScaleImage, Source};
use oa_ports::{BlobKey, PortError};

use super::{Fitter, Form, deleted};
use crate::direct::unavailable;

/// For a vendor that states no limit. None of them looks at an image this large without shrinking it.
const USUAL: Bounds = Bounds { side: 16_384, bytes: FILE_BYTES };
/// The vendors that limit an image's sides also limit its base64, and allow less in a request of many.
const LIMITED_BYTES: usize = 5 * MIB / 4 * 3;
const MANY_IMAGES: usize = 20;
const SIDE_AMONG_MANY: u32 = 2_000;

impl Fitter<'_> {
    pub(super) async fn image(&self, medium: &Media, key: BlobKey) -> Result<Form, Failure> {
        let bounds = self.rules.image_side.map_or(USUAL, |side| Bounds {
            side: if self.images > MANY_IMAGES { side.min(SIDE_AMONG_MANY) } else { side },
            bytes: LIMITED_BYTES,
        });
        let first =
            self.providers.ports.blobs.get_range(&key, 0..bounds.bytes as u64).await.map_err(unavailable)?;
        let Some(first) = first else { return Ok(deleted()) };
        let (width, height) = sides(&first.bytes);
        if width.max(height) <= bounds.side as usize && first.total <= bounds.bytes as u64 {
            return Ok(Form::whole(medium, key, first.bytes));
        }
        let scaled = key.beside(format_args!("{}-{}", bounds.side, bounds.bytes));
        let mut bytes = self.get(&scaled).await?;
        if bytes.is_none() {
            if let Err(why) = self.scale(&key, first.total, bounds, &scaled).await.map_err(unavailable)? {
                return Ok(Form::LeftOut(format!(
                    "it is too large for this model, and cannot be scaled down: {why}"
                )));
            }
            bytes = self.get(&scaled).await?;
        }
        let Some(bytes) = bytes else { return Ok(deleted()) };
        let (new_width, new_height) = sides(&bytes);
        let note =
            format!("is scaled down from {width} by {height} to {new_width} by {new_height}, for this model");
        Ok(Form::Whole {
            key: scaled,
            content_type: oa_media::content_type(&bytes, None, None),
            bytes,
            note: Some(note),
        })
    }

    async fn scale(
        &self,
        key: &BlobKey,
        size: u64,
        bounds: Bounds,
        to: &BlobKey,
    ) -> Result<Result<(), String>, PortError> {
        let ports = &self.providers.ports;
        let source = Source {
            team: self.account.team,
            link: ports.transfers.link_to_read(key, LINK_LIFETIME).await?,
            size,
        };
        let to = ports.transfers.link_to_write(to, None, LINK_LIFETIME).await?;
        ports.invoker.call(ScaleImage { source, bounds, to }).await
    }
}

/// Only the header is read here.
fn sides(bytes: &[u8]) -> (usize, usize) {
    imagesize::blob_size(bytes).map_or((0, 0), |size| (size.width, size.height))
}
