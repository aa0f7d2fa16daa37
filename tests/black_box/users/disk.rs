//! Searches a data folder as someone who had a copy of it would.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

/// Everything that could be read from a folder at one moment, by where it was.
pub struct Disk(Vec<(String, String)>);

impl Disk {
    pub async fn read(data: &Path) -> Self {
        eventually("a copy of the store opens", async || Self::try_read(data)).await
    }

    /// None if the store changed while it was being copied.
    fn try_read(data: &Path) -> Option<Self> {
        let (mut disk, copy) = (Self(Vec::new()), tempfile::TempDir::new().unwrap());
        for entry in walkdir::WalkDir::new(data).into_iter().filter_map(Result::ok) {
            let place = entry.path().strip_prefix(data).unwrap().display().to_string();
            disk.add(&place, place.as_bytes());
            let Ok(bytes) = std::fs::read(entry.path()) else { continue };
            disk.add(&place, &bytes);
            if ["store.db", "store.db-wal"].contains(&place.as_str()) {
                std::fs::write(copy.path().join(&place), &bytes).unwrap();
            }
        }
        let store = rusqlite::Connection::open(copy.path().join("store.db")).ok()?;
        let mut select = store.prepare(r#"SELECT pk, sk, item_json FROM "oa-table""#).ok()?;
        let mut rows = select.query([]).ok()?;
        while let Some(row) = rows.next().ok()? {
            let column = |index: usize| row.get::<_, String>(index).ok();
            let (place, item) = (format!("the item {} {}", column(0)?, column(1)?), column(2)?);
            disk.add(&place, item.as_bytes());
            for attribute in serde_json::from_str::<Value>(&item).ok()?.as_object()?.values() {
                if let Some(bytes) = attribute["B"].as_str() {
                    disk.add(&place, &BASE64_STANDARD.decode(bytes).ok()?);
                }
            }
        }
        Some(disk)
    }

    /// As it is, and unpacked if it is packed.
    fn add(&mut self, place: &str, bytes: &[u8]) {
        self.0.push((place.into(), String::from_utf8_lossy(bytes).into_owned()));
        let could_be_packed =
            bytes.first_chunk::<4>().is_some_and(|size| u32::from_le_bytes(*size) < 1 << 26);
        if could_be_packed && let Ok(unpacked) = lz4_flex::decompress_size_prepended(bytes) {
            self.0.push((place.into(), String::from_utf8_lossy(&unpacked).into_owned()));
        }
    }

    /// Where `words` are, in clear or in base64.
    pub fn places_of(&self, words: &str) -> Vec<&str> {
        // Base64 spells them in one of three ways, by where its groups of three bytes begin.
        let encoded = (0..3).map(|skipped| {
            let rest = &words.as_bytes()[skipped..];
            BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
        });
        let spellings = Vec::from_iter(encoded.chain([words.to_owned()]));
        let holders = self.0.iter().filter(|(_, content)| spellings.iter().any(|it| content.contains(it)));
        holders.map(|(place, _)| place.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_has(&self, words: &str) {
        assert!(!self.places_of(words).is_empty(), "{words} is nowhere in the data folder");
    }

    #[track_caller]
    pub fn assert_lacks(&self, words: &str) {
        assert_eq!(self.places_of(words), [""; 0], "{words} is in the data folder");
    }
}

/// Returns once `words` are nowhere in the folder.
pub async fn forgotten(data: &Path, words: &str) {
    let mut reported = String::new();
    eventually(&format!("{words} has left the data folder"), async || {
        let disk = Disk::read(data).await;
        let places = disk.places_of(words).join(", ");
        if places != reported {
            println!("{words} is in: {places}");
            reported = places.clone();
        }
        places.is_empty().then_some(())
    })
    .await;
}
