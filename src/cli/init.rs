//! `init`.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::args::Common;
use crate::{
    base::{exit::bad_input, files, text::printable},
    export::init::{self, Proposal, ci, origin::InstallSource},
};

#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// Also write CI workflows, and keep the matrix file if there is one
    #[arg(long, value_name = "SERVICE", ignore_case = true)]
    ci: Option<ci::Service>,
    /// Where CI gets `matrix`: a release's .tar.gz, or a git repository as ADDRESS#COMMIT
    #[arg(long, value_name = "ADDRESS", requires = "ci")]
    install_from: Option<String>,
    /// Replace files that are in the way
    #[arg(long)]
    force: bool,
}

pub(crate) async fn init(common: &Common, args: InitArgs) -> Result<u8> {
    common.wants_json()?;
    let folder = std::env::current_dir()?;
    let named = folder.join(&common.file);
    let (beside, name) =
        named.parent().zip(named.file_name()).filter(|_| !named.is_dir()).ok_or_else(|| {
            bad_input!("{} is a folder, and -f names a file", common.file.display())
        })?;
    let file = files::real_path(beside).join(name);
    let mut proposal = Proposal::default();
    if args.ci.is_none() || !file.exists() {
        proposal = init::propose(&folder, &file)?;
    }
    if let Some(service) = args.ci {
        let origin = InstallSource::find(args.install_from.as_deref())?;
        let drafted = proposal.files.first().map(|(_, text)| text.as_str());
        let workflows = ci::propose(service, &folder, &file, drafted, &origin)?;
        proposal.files.extend(workflows.files);
        proposal.notes.extend(workflows.notes);
    }

    let shown = |(path, _): &(_, String)| {
        let path = pathdiff::diff_paths(path, &folder).unwrap_or_default();
        printable(&path.to_string_lossy()).into_owned()
    };
    let in_the_way = proposal.files.iter().filter(|(path, _)| path.symlink_metadata().is_ok());
    let in_the_way = in_the_way.map(shown).join(", ");
    if !args.force && !in_the_way.is_empty() {
        return Err(bad_input!(
            "this would replace {in_the_way}, so nothing was written. --force allows it"
        ));
    }
    proposal.files.iter().try_for_each(|(path, text)| files::write_whole(path, text))?;

    let written = proposal.files.iter().map(shown).collect_vec();
    common.print(json!({"files": written, "notes": proposal.notes}), || {
        let notes: String = proposal.notes.iter().map(|note| format!("note: {note}\n")).collect();
        let matrix = common.invocation();
        let next = match proposal.needs_an_edit {
            true => "`build` is commented out until you have seen to that. Then ",
            false => "",
        };
        format!(
            "wrote {}\n{notes}{next}`{matrix} plan` lists the cells, and `{matrix} build` builds \
             them\n",
            written.join(", ")
        )
    })?;
    Ok(0)
}
