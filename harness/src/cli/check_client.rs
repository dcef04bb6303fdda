//! `check-client`: whether a client of the user's speaks the protocol.

use shakedown_reports::Status;
use shakedown_systems::conformance::{self, Finding};

use super::{CommandResult, Failure, print};

#[derive(clap::Args)]
pub(super) struct CheckClient {
    /// The built-in client whose properties it takes
    #[arg(long, value_name = "NAME", default_value = "librdkafka")]
    library: String,
    /// The client's program and its arguments, which run on this machine
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub(super) fn check_client(args: &CheckClient) -> CommandResult {
    let (mut passed, mut declined, mut failed) = (0, 0, 0);
    let tell = |claim: &str, finding| {
        let (count, word, why) = match finding {
            Finding::Passed => (&mut passed, "ok", None),
            Finding::Declined(why) => {
                (&mut declined, "skipped", Some(format!("`open` failed: {why}")))
            }
            Finding::Failed(why) => (&mut failed, "FAILED", Some(why)),
        };
        *count += 1;
        print(format!("{word:8}{claim}"));
        why.into_iter()
            .for_each(|why| print(format!("{:10}{}", "", why.replace(char::is_control, " "))));
    };
    conformance::check(&args.command, &args.library, tell).map_err(Failure::Input)?;
    print(format!("{passed} passed, {failed} failed, {declined} skipped"));
    Ok(match (failed, passed) {
        (1.., _) => Status::Failed,
        // The first check opens no session.
        (0, ..=1) => Status::Unknown,
        _ => Status::Passed,
    })
}
