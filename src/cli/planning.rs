//! `plan`, `lock` and `render`: the commands that run no container.

use std::io::{BufWriter, Write};

use anyhow::Result;
use indicatif::HumanBytes;
use itertools::Itertools;
use serde_json::json;

use super::{
    args::{self, Common, Output},
    check_runnable,
};
use crate::{
    base::{exit, files, text::counted},
    config::Matrix,
    export::render,
    model::pins::Pin,
    parts::{
        provider::{Need, Provider},
        recipe,
    },
    plan::{self, Cell, Selection},
    spec::needs,
};

pub(crate) fn plan(common: &Common, selection: &Selection) -> Result<u8> {
    let format = common.format(&[Output::Text, Output::Json, Output::Github])?;
    let cells = selection.cells(&common.matrix()?)?;
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match format {
        Output::Json => plan::write_json(&cells, &mut out)?,
        Output::Github => plan::write_github(&cells, &mut out)?,
        _ => plan::write_text(&cells, &mut out)?,
    }
    out.flush()?;
    // Freeing a million cells one by one would take as long as making them.
    std::mem::forget(cells);
    Ok(0)
}

fn needs_of<'a>(matrix: &Matrix, cells: impl Iterator<Item = &'a Cell>) -> Result<Vec<Need>> {
    let of_cell = |cell: &Cell| {
        let settings = cell.settings();
        let of_the_build = needs::of_the_build(matrix, cell, &settings)?;
        anyhow::Ok([of_the_build, needs::of_the_tests(cell, &settings)].concat())
    };
    let all = cells.map(of_cell).flatten_ok();
    all.process_results(|needs| needs.unique_by(|need| need.request.clone()).collect())
}

pub(crate) async fn lock(common: &Common, args: args::LockArgs) -> Result<u8> {
    common.wants_json()?;
    let matrix = common.matrix()?;
    let is_whole = args.selectors.is_empty();
    let cells = Selection { selectors: args.selectors, ..Selection::default() }.cells(&matrix)?;
    check_runnable(&cells, args.try_unsupported)?;
    let provider = Provider::new(Some(matrix.lock_path()), common.policy)?;
    let mut wanted =
        needs_of(&matrix, cells.iter().filter(|cell| cell.is_supported() || args.try_unsupported))?;
    wanted.retain(|need| need.own.is_none());
    wanted.push(recipe::micromamba());
    if args.update {
        provider.update(&wanted).await?;
    }
    let parts = provider.parts(&wanted).await?;
    if is_whole {
        let mut in_use = needs_of(&matrix, cells.iter())?;
        in_use.push(recipe::micromamba());
        provider.prune(&in_use).await?;
    }
    let archives = parts
        .iter()
        .flat_map(|part| &part.pin.archives)
        .unique_by(|archive| &archive.sha256)
        .collect_vec();
    let size: u64 = archives.iter().map(|archive| archive.size).sum();
    let listed = parts.iter().map(|part| {
        let Pin { version, source, .. } = &part.pin;
        json!({"name": part.request.to_string(), "version": version, "source": source})
    });
    common.print(
        json!({"lock": matrix.lock_path(), "parts": listed.collect_vec(), "bytes": size}),
        || {
            let (parts, archives) =
                (counted(parts.len(), "part"), counted(archives.len(), "archive"));
            format!(
                "{} pins {parts}: {archives}, {}\n",
                common.file.with_extension("lock").display(),
                HumanBytes(size)
            )
        },
    )?;
    Ok(0)
}

pub(crate) async fn render(common: &Common, args: args::Render) -> Result<u8> {
    common.wants_json()?;
    let matrix = common.matrix()?;
    let mut cells = args.selection.cells(&matrix)?;
    check_runnable(&cells, args.try_unsupported)?;
    cells.retain(|cell| cell.is_supported() || args.try_unsupported);
    let provider = Provider::new(Some(matrix.lock_path()), common.policy)?;
    let rendered = render::render(&matrix, &provider, &cells, args.target, &args.out).await?;
    let rendered =
        rendered.into_iter().map(|(path, text)| (args.out.join(path), text)).collect_vec();
    let stale = rendered
        .iter()
        .filter(|(path, text)| fs_err::read_to_string(path).ok().as_ref() != Some(text))
        .collect_vec();
    if !args.check {
        stale.iter().try_for_each(|(path, text)| files::write_whole(path, text))?;
    }
    let paths = |files: &mut dyn Iterator<Item = &(std::path::PathBuf, String)>| {
        files.map(|(path, _)| path.display().to_string()).collect_vec()
    };
    let (all, stale) = (paths(&mut rendered.iter()), paths(&mut stale.into_iter()));
    common.print(json!({"files": all, "out_of_date": stale}), || {
        match (args.check, stale.is_empty()) {
            (true, true) => format!("{} is up to date\n", args.out.display()),
            (true, false) => format!(
                "out of date; run this command without --check:\n  {}\n",
                stale.join("\n  ")
            ),
            (false, _) => {
                format!("rendered {} in {}\n", counted(cells.len(), "cell"), args.out.display())
            }
        }
    })?;
    Ok(if args.check && !stale.is_empty() { exit::FAILED } else { 0 })
}
