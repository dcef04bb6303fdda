//! Hooks in real Kafka, and a real bug that needs them.

#[path = "support/command.rs"]
mod command;

use command::Desk;

#[test]
#[ignore = "needs Docker"]
fn the_stale_coordinator_bites_the_default_kafka() {
    let words = ["at txn-decide-commit", "state=PREPARE_COMMIT", "kafka-21349  bitten"];
    Desk::new().run("bugs --bug kafka-21349").assert(1, &words);
}
