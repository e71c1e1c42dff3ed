//! The folder that images are published in, with their checksums and module files.

use std::{
    collections::BTreeMap,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{Flavor, Published, image::Image, layers, out};
use crate::{
    base::{files, templates},
    pipeline::session::Session,
    plan::Cell,
};

pub(crate) const NOTICE: &str = "NVIDIA-NOTICE.txt";
const CHECKSUMS: &str = "SHA256SUMS";
const MODULES: &str = "modulefiles";

pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        out::folder(path).map(Self)
    }

    fn sif(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.sif"))
    }

    pub(crate) fn notice(&self) -> PathBuf {
        self.0.join(NOTICE)
    }

    /// All that publishing may write.
    pub(crate) fn outputs(&self, cells: &[Cell]) -> Vec<PathBuf> {
        let images = cells.iter().map(|cell| self.sif(&cell.id));
        out::outputs(&self.0, images.chain([NOTICE, CHECKSUMS, MODULES].map(PathBuf::from)))
    }

    /// Jobs may be running from the image that it will replace.
    pub(super) fn unfinished(&self) -> Result<NamedTempFile> {
        fs_err::create_dir_all(&self.0)?;
        Ok(tempfile::Builder::new()
            .prefix(".matrix-")
            .permissions(Permissions::from_mode(0o777))
            .tempfile_in(&self.0)?)
    }

    pub(super) async fn add(
        &self,
        session: &Session,
        image: &Image,
        unfinished: NamedTempFile,
    ) -> Result<Published> {
        let (sif, bytes) = (self.sif(image.id()), layers::map(unfinished.path())?);
        let size = bytes.len() as u64;
        let sha256 = files::blocking(move || Ok(hex::encode(Sha256::digest(bytes)))).await?;
        let (module, module_text) = self.module(session, image)?;
        if image.flavor == Flavor::Devel {
            files::write_whole(
                &self.notice(),
                templates::built_in(&format!("publish/{NOTICE}")).unwrap_or_default(),
            )?;
        }
        let _turn = out::take_turn(session, &self.0).await?;
        unfinished.persist(&sif)?;
        self.record_checksum(&format!("{}.sif", image.id()), &sha256)?;
        files::write_whole(&module, module_text)?;
        Ok(Published { id: image.id().to_owned(), sif, bytes: size, sha256, pushed: None })
    }

    fn record_checksum(&self, name: &str, sha256: &str) -> Result<()> {
        let path = self.0.join(CHECKSUMS);
        let earlier = if path.exists() { fs_err::read_to_string(&path)? } else { String::new() };
        let earlier = earlier
            .lines()
            .filter_map(|line| line.split_once("  "))
            .filter(|(_, name)| self.0.join(name).exists());
        let sums: BTreeMap<_, _> =
            earlier.chain([(sha256, name)]).map(|(sum, name)| (name, sum)).collect();
        files::write_whole(
            &path,
            sums.iter().map(|(name, sum)| format!("{sum}  {name}\n")).join(""),
        )
    }

    fn module(&self, session: &Session, image: &Image) -> Result<(PathBuf, String)> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let name = session
            .matrix
            .folder
            .file_name()
            .unwrap_or("project".as_ref())
            .to_string_lossy()
            .replace(|letter| !is_plain(letter), "_");
        let variable = format!("{}_SIF", name.to_uppercase().replace('-', "_"));
        let programs: BTreeMap<_, _> = image
            .programs
            .iter()
            .filter(|(program, _)| program.chars().all(|letter| is_plain(letter) || letter == '.'))
            .filter_map(|(program, path)| Some((program, path.to_str()?)))
            .collect();
        let starts_with_digit = variable.starts_with(|first: char| first.is_ascii_digit());
        let context = json!({
            "name": name,
            "variable": if starts_with_digit { format!("_{variable}") } else { variable },
            "sif": format!("{}.sif", image.id()),
            "labels": image.labels,
            "programs": programs,
        });
        let mut environment = templates::environment(Some(&session.matrix.folder));
        environment.add_filter("lua", lua_string);
        let path = self.0.join(MODULES).join(&name).join(format!("{}.lua", image.id()));
        Ok((path, templates::render(&environment, "publish/module.lua.j2", context)?))
    }
}

fn lua_string(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\{:03}", u32::from(letter)),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.format(""))
}
