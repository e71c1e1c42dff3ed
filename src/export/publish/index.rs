//! Wheels as static package indexes, one for each CUDA, with a page of what there is.

use std::{
    collections::{BTreeMap, HashMap},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::out;
use crate::{
    base::{exit::bad_input, files, hash, templates},
    export::runtime::secrets,
    model::{axis::Axis, pins::package_key, results::CellResult},
    pipeline::{kept::Shelf, session::Session},
    plan::Cell,
};

const CATALOGUE: &str = "wheels.json";
const PAGE: &str = "index.html";
const FORMAT: u32 = 1;

/// All that has been published in a folder.
#[derive(Serialize, Deserialize)]
struct WheelCatalogue {
    version: u32,
    wheels: Vec<ListedWheel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListedWheel {
    /// Such as `cu129`.
    pub index: String,
    /// Normalised, as pip asks for it.
    project: String,
    file: String,
    sha256: String,
    metadata_sha256: String,
    requires_python: Option<String>,
    pub bytes: u64,
    /// The cell that built it.
    id: String,
    axes: IndexMap<String, String>,
    /// The GPUs on which its tests passed.
    tested_on: Vec<String>,
}

/// The wheels of one cell. No other run touches them while this is held.
pub(crate) struct CellWheels {
    /// Each with where it is kept, and its METADATA.
    wheels: Vec<(ListedWheel, PathBuf, String)>,
    _shelf: Shelf,
}

pub(crate) struct WheelIndex(PathBuf);

impl ListedWheel {
    /// Below the published folder.
    pub(crate) fn path(&self) -> PathBuf {
        [&self.index, &self.project, &self.file].iter().collect()
    }
}

fn index_of(cell: &Cell) -> String {
    let cuda = cell.text(&Axis::Cuda).unwrap_or_default();
    format!("cu{}", crate::model::axis::slug(&cuda.split('.').take(2).join("")))
}

impl CellWheels {
    pub(crate) async fn of(
        session: &Session,
        cell: &Cell,
        result: &CellResult,
        tested_on: &[String],
        allows_env_values: bool,
    ) -> Result<Self> {
        let spec = session.specify(cell).await?;
        let (shelf, record) = Shelf::take_again(session, &spec, result).await?;
        if spec.parts[0].policy().is_none() {
            return Err(bad_input!(
                "its wheels would run only in the cell. Build them with `os: manylinux_2_28`"
            ));
        }
        if record.wheels.paths.is_empty() {
            return Err(bad_input!("it built no wheel, or `artifacts` names none"));
        }
        let describe = |path: PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if !allows_env_values {
                secrets::check_file(&path, file.as_ref())?;
            }
            let metadata = metadata_of(&path).with_context(|| format!("cannot read {file}"))?;
            let mut head = metadata.lines().take_while(|line| !line.is_empty());
            let python = head.find_map(|line| line.strip_prefix("Requires-Python:"));
            let listed = ListedWheel {
                index: index_of(cell),
                project: package_key(file.split('-').next().unwrap_or_default()),
                sha256: hash::sha256(&path)?,
                metadata_sha256: hex::encode(Sha256::digest(&metadata)),
                requires_python: python.map(|range| range.trim().to_owned()),
                bytes: fs_err::metadata(&path)?.len(),
                id: cell.id.clone(),
                axes: cell.axes(),
                tested_on: tested_on.to_vec(),
                file,
            };
            anyhow::Ok((listed, path, metadata))
        };
        let kept = record.wheels.paths.iter().map(|path| shelf.build.artifacts().join(&path.0));
        Ok(Self { wheels: kept.map(describe).try_collect()?, _shelf: shelf })
    }
}

fn metadata_of(wheel: &Path) -> Result<String> {
    let mut zip = zip::ZipArchive::new(fs_err::File::open(wheel)?)?;
    let is_it = |name: &str| {
        name.split_once('/')
            .is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == "METADATA")
    };
    let place = files::names_in(&mut zip)?.iter().position(|name| is_it(name));
    let mut text = String::new();
    zip.by_index(place.context("it has no METADATA")?)?.read_to_string(&mut text)?;
    Ok(text)
}

impl WheelIndex {
    pub(crate) fn new(path: &Path, cells: &[Cell]) -> Result<Self> {
        let folder = out::folder(path)?;
        let pages = cells.iter().map(index_of).unique().map(|index| Path::new(&index).join(PAGE));
        if let Some(page) = pages.chain([PAGE.into()]).find(|page| folder.join(page).exists())
            && !folder.join(CATALOGUE).exists()
        {
            return Err(bad_input!(
                "`matrix` did not write {}. Publish to another folder",
                path.join(page).display()
            ));
        }
        let index = Self(folder);
        index.catalogue().map(|_| index)
    }

    /// All that publishing may write.
    pub(crate) fn outputs(&self, cells: &[Cell]) -> Vec<PathBuf> {
        let names = cells.iter().map(index_of).unique().chain([CATALOGUE, PAGE].map(String::from));
        out::outputs(&self.0, names)
    }

    fn catalogue(&self) -> Result<Vec<ListedWheel>> {
        let path = self.0.join(CATALOGUE);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let read: WheelCatalogue = serde_json::from_slice(&fs_err::read(&path)?)
            .map_err(|error| bad_input!("{} is damaged: {error}", path.display()))?;
        ensure!(read.version <= FORMAT, bad_input!("{} needs a newer `matrix`", path.display()));
        Ok(read.wheels)
    }

    /// Adds them all, or none.
    pub(crate) async fn add(
        &self,
        session: &Session,
        cells: &[CellWheels],
    ) -> Result<Vec<ListedWheel>> {
        let _turn = out::take_turn(session, &self.0).await?;
        let new = cells.iter().flat_map(|cell| &cell.wheels).collect_vec();
        self.refuse_clashes(new.iter().map(|(wheel, ..)| wheel))?;
        let (still_there, deleted): (Vec<_>, Vec<_>) =
            self.catalogue()?.into_iter().partition(|it| self.0.join(it.path()).is_file());
        // Those that still have a wheel are written again below.
        for path in deleted.iter().map(|wheel| self.0.join(wheel.path())) {
            files::remove(&path.with_extension("whl.metadata"))?;
            path.ancestors().skip(1).take(2).try_for_each(|it| files::remove(&it.join(PAGE)))?;
        }
        let mut all: BTreeMap<_, _> = still_there.into_iter().map(|it| (it.path(), it)).collect();
        for (wheel, kept, metadata) in &new {
            let place = self.0.join(wheel.path());
            files::write_whole(&place.with_extension("whl.metadata"), metadata)?;
            if !place.exists() {
                // SAFETY: its shelf is held.
                files::write_whole(&place, unsafe { files::map(kept)? })?;
            }
            let earlier = all.remove(&wheel.path()).into_iter().flat_map(|it| it.tested_on);
            let tested_on = earlier.chain(wheel.tested_on.clone()).sorted().dedup().collect();
            all.insert(wheel.path(), ListedWheel { tested_on, ..wheel.clone() });
        }
        let catalogue = WheelCatalogue { version: FORMAT, wheels: all.into_values().collect() };
        files::write_whole(&self.0.join(CATALOGUE), serde_json::to_string_pretty(&catalogue)?)?;
        self.write_pages(session, &catalogue.wheels)?;
        Ok(new.into_iter().map(|(wheel, ..)| wheel.clone()).unique_by(ListedWheel::path).collect())
    }

    /// Whoever has installed or pinned a wheel relies on its name.
    fn refuse_clashes<'a>(&self, new: impl Iterator<Item = &'a ListedWheel>) -> Result<()> {
        let mut first_of = HashMap::new();
        for wheel in new {
            let (path, first) = (wheel.path(), *first_of.entry(wheel.path()).or_insert(wheel));
            if first.sha256 != wheel.sha256 {
                return Err(bad_input!(
                    "{} and {} built two different wheels named {}. Tell them apart with \
                     `wheel_tag`, or select one",
                    first.id,
                    wheel.id,
                    wheel.file
                ));
            }
            if self.0.join(&path).exists() && hash::sha256(&self.0.join(&path))? != wheel.sha256 {
                return Err(bad_input!(
                    "a different {} is published already. Raise the version, change `wheel_tag`, \
                     or delete that file",
                    path.display()
                ));
            }
        }
        Ok(())
    }

    fn write_pages(&self, session: &Session, wheels: &[ListedWheel]) -> Result<()> {
        let mut environment = templates::environment(Some(&session.matrix.folder));
        environment.add_filter("address", |name: &str| {
            percent_encoding::utf8_percent_encode(name, IN_ADDRESSES).to_string()
        });
        let write = |folder: PathBuf, template: &str, context: serde_json::Value| {
            let page =
                templates::render(&environment, &format!("wheels/{template}.html"), context)?;
            files::write_whole(&folder.join(PAGE), page)
        };
        for (index, wheels) in wheels.iter().into_group_map_by(|wheel| &wheel.index) {
            let projects = wheels.into_iter().into_group_map_by(|wheel| &wheel.project);
            let names = projects.keys().sorted().collect_vec();
            write(self.0.join(index), "projects", json!({"projects": names}))?;
            for (project, wheels) in projects {
                write(
                    self.0.join(index).join(project),
                    "files",
                    json!({"project": project, "wheels": wheels}),
                )?;
            }
        }
        let axes = wheels
            .iter()
            .flat_map(|wheel| wheel.axes.keys())
            .unique()
            .map(|it| Axis::named(it))
            .sorted();
        let axes =
            axes.map(|axis| json!({"name": axis.name(), "title": axis.title()})).collect_vec();
        write(self.0.clone(), "combinations", json!({"axes": axes, "wheels": wheels}))
    }
}

const IN_ADDRESSES: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
