//! Looks an undefined symbol up in the libraries of both cells.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use object::{Object, ObjectSymbol, read::archive::ArchiveFile};
use rayon::prelude::*;

use super::{
    contents::PartFile,
    lead::{Lead, Pair},
    release::Shift,
};
use crate::{
    base::files,
    explain,
    inspect::demangled,
    model::{cause::Cause, request::Role},
};

/// A symbol as people read it.
struct Signature {
    whole: String,
    /// Without its parameters and its ABI tag.
    name: String,
    has_new_strings: bool,
}

impl Signature {
    fn of(symbol: &str) -> Self {
        let whole = demangled(symbol);
        let name =
            whole.replace("[abi:cxx11]", "").split('(').next().unwrap_or_default().to_owned();
        Self { name, has_new_strings: whole.contains("cxx11"), whole }
    }

    fn is(&self, other: &Self) -> bool {
        self.whole.replace(' ', "") == other.whole.replace(' ', "")
    }

    fn has_old_strings(&self) -> bool {
        ["std::string", "std::basic_string<", "std::list<"].iter().any(|it| self.whole.contains(it))
    }

    /// A string that is only returned leaves no mark under the old ABI.
    fn differs_by_abi(&self, other: &Self) -> bool {
        let (new, old) = if self.has_new_strings { (self, other) } else { (other, self) };
        let is_tag_alone = new.whole.replace("[abi:cxx11]", "") == old.whole;
        new.has_new_strings && !old.has_new_strings && (old.has_old_strings() || is_tag_alone)
    }
}

pub(super) fn look_up(symbol: &str, pair: &Pair) -> Option<Lead> {
    let (failing, wanted) = (&pair.failing, Signature::of(symbol));
    let inputs = failing.read(None);
    // Among the many libraries of a system, some has a `step` or an `init` of its own.
    let is_telling =
        |role: &Role| *role != Role::Os && (wanted.name.len() > 7 || wanted.name.contains("::"));
    let in_parts = failing
        .files()
        .filter(|it| is_linkable(it.path) && is_telling(it.part.role()))
        .map(|it| it.on_this_machine());
    let own = failing.failed_files().filter(|it| is_linkable(it));
    let now = namesakes(&wanted, own.chain(in_parts).sorted_by_key(|it| !inputs.contains(it)));
    if let Some((library, _)) = now.iter().find(|(_, other)| wanted.is(other)) {
        let (symbol, is_linked) = (&wanted.name, inputs.contains(library));
        let advice = match is_linked {
            true => "Name it after the objects that use it.",
            false => "Link against it.",
        };
        let lead = Lead::new(format!("This cell has `{symbol}`, in {}.", name(library)), advice);
        return (!symbol.starts_with("__")).then_some(Lead { clears_the_abi: true, ..lead });
    }
    if let Some((library, other)) = now.iter().find(|(_, other)| wanted.differs_by_abi(other)) {
        let (symbol, value) = (&wanted.name, u8::from(other.has_new_strings));
        let found =
            format!("{} has `{symbol}` for `-D_GLIBCXX_USE_CXX11_ABI={value}`.", name(library));
        let advice = explain::advice(&Cause::CXX_ABI_MISMATCH)?;
        return Some(Lead { cause: Some(Cause::CXX_ABI_MISMATCH), ..Lead::new(found, advice) });
    }
    // With no function of that name anywhere, its strings are not to blame.
    let nowhere = Lead { clears_the_abi: true, ..Lead::default() };
    let nowhere = (now.is_empty() && wanted.has_old_strings()).then_some(nowhere);
    in_the_neighbour(&wanted, !now.is_empty(), pair).or(nowhere)
}

fn in_the_neighbour(wanted: &Signature, has_namesake: bool, pair: &Pair) -> Option<Lead> {
    let theirs = pair.working.as_ref()?.files().filter(|it| is_linkable(it.path)).collect_vec();
    let before = namesakes(wanted, theirs.iter().map(PartFile::on_this_machine));
    let (library, _) = before.iter().find(|(_, other)| wanted.is(other))?;
    let file = theirs.iter().filter(|file| file.on_this_machine() == *library);
    let file = *file.min_by_key(|file| file.path.as_os_str().len())?;
    let thing = if has_namesake { &wanted.whole } else { &wanted.name };
    Some(Shift::of(file, &pair.failing).absence(thing, Some(&name(file.path))))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_linkable(path: &Path) -> bool {
    let name = name(path);
    let is_library = name.starts_with("lib") && (name.contains(".so") || name.ends_with(".a"));
    is_library || name.ends_with(".o") && !name.contains("crt")
}

/// The definitions of that name, whatever their parameters. Shared libraries come first.
fn namesakes(
    wanted: &Signature,
    libraries: impl Iterator<Item = PathBuf>,
) -> Vec<(PathBuf, Signature)> {
    let last = wanted.name.split('<').next().and_then(|it| it.rsplit([':', ' ', '~']).next());
    let word = memchr::memmem::Finder::new(last.unwrap_or_default());
    let search = |path: PathBuf| {
        // SAFETY: nothing writes to the files of a part or of a failed tree.
        let bytes = unsafe { files::map(&path) }.ok();
        let near =
            bytes.iter().flat_map(|bytes| defined(bytes)).filter(|it| word.find(it).is_some());
        let near = near.map(|symbol| Signature::of(&String::from_utf8_lossy(symbol)));
        near.filter(|it| it.name == wanted.name).map(|it| (path.clone(), it)).collect_vec()
    };
    let libraries =
        libraries.unique().sorted_by_key(|it| it.extension().is_some_and(|it| it == "a"));
    libraries.collect_vec().into_par_iter().flat_map_iter(search).collect()
}

fn defined(bytes: &[u8]) -> Vec<&[u8]> {
    if let Ok(archive) = ArchiveFile::parse(bytes) {
        let index = archive.symbols().ok().flatten().into_iter().flatten();
        return index.filter_map(|symbol| Some(symbol.ok()?.name())).collect();
    }
    let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
    let is_shared = file.kind() == object::ObjectKind::Dynamic;
    let all = if is_shared { file.dynamic_symbols() } else { file.symbols() };
    all.filter(|it| it.is_global() && !it.is_undefined())
        .filter_map(|it| it.name_bytes().ok())
        .collect()
}
