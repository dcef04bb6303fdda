//! `init`: a suite to start from.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use shakedown_nemesis::Registry;
use shakedown_reports::Status;
use shakedown_systems::Inputs;

use super::{CommandResult, Failure, print};
use crate::suite::{Suite, command_line, read_plain_file};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("settings").multiple(true))]
pub(super) struct Init {
    #[arg(long, help = Inputs::APP, value_name = "IMAGE", conflicts_with_all = ["with_roles", "from_cluster", "client"])]
    app: Option<String>,
    #[arg(long, help = Inputs::FILES, value_name = "FILE", num_args = 1.., group = "settings")]
    from: Vec<PathBuf>,
    #[arg(long = "as", help = Inputs::FILES_WITH_ROLES, value_name = "ROLE=FILE", group = "settings")]
    with_roles: Vec<String>,
    #[arg(long, help = Inputs::PROFILE, value_name = "NAME", requires = "settings")]
    profile: Option<String>,
    #[arg(long, help = Inputs::CLUSTER, value_name = "ADDRESS", group = "settings")]
    from_cluster: Option<String>,
    #[arg(long, help = Inputs::COMMAND_CONFIG, value_name = "FILE", requires = "from_cluster")]
    command_config: Option<PathBuf>,
    #[arg(long, help = Inputs::CLIENT, value_name = "NAME", requires = "settings")]
    client: Option<String>,
    /// The suite to write, which must not exist
    #[arg(long, value_name = "FILE", default_value = "shakedown.yaml")]
    out: PathBuf,
}

pub(super) fn init(args: &Init, faults: &Registry) -> CommandResult {
    let path = args.out.to_string_lossy();
    if args.out.exists() {
        let error = anyhow!("{path} exists; remove it, or name another with --out");
        return Err(Failure::Input(error));
    }
    let inputs = Inputs {
        app: args.app.as_deref(),
        files: &args.from,
        files_with_roles: &args.with_roles,
        profile: args.profile.as_deref(),
        cluster: args.from_cluster.as_deref(),
        command_config: args.command_config.as_deref(),
        client: args.client.as_deref(),
        load: read_plain_file,
    };
    let draft = shakedown_systems::draft(&inputs, &args.out).map_err(Failure::Input)?;
    let suite = Suite::from_yaml(&args.out, &draft.text, &[], faults)?;
    File::create_new(&args.out)
        .and_then(|mut file| file.write_all(draft.text.as_bytes()))
        .with_context(|| format!("cannot write {path}"))
        .map_err(Failure::Input)?;

    draft.notes.iter().for_each(print);
    print(format!("Wrote {path}, with {} tests. Next:", suite.tests.len()));
    print(format!("  {}", command_line(["run", &path, "--dry-run"])));
    print(format!("  {}", command_line(["run", &path])));
    Ok(Status::Passed)
}
