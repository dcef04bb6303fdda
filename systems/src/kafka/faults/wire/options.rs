//! What a suite asks of `wire`.

use std::time::Duration;

use anyhow::{Result, ensure};
use kafka_protocol::messages::ApiKey;
use serde::Deserialize;
use shakedown_nemesis::{FaultKind, Hit};
use smart_default::SmartDefault;

use crate::kafka::wire::{ApiFilter, Release, Rule, WireAction};

pub(crate) const LONGEST: Duration = Duration::from_mins(10);

#[derive(Deserialize, SmartDefault)]
#[serde(default)]
pub(super) struct Options {
    #[default(WireAction::LoseResponse)]
    pub(super) action: WireAction,
    pub(super) api: Option<ApiFilter>,
    skip: u32,
    count: Option<u32>,
    chance: Option<f64>,
    stall: bool,
    #[serde(with = "humantime_serde")]
    latency: Option<Duration>,
    until: Option<ApiFilter>,
    before: Option<ApiFilter>,
    #[serde(with = "humantime_serde")]
    #[default(Duration::from_secs(30))]
    pub(super) within: Duration,
    pub(super) optional: bool,
    pub(super) early: bool,
    #[serde(with = "humantime_serde")]
    hold_writes: Option<Duration>,
}

pub(super) fn declare(kind: FaultKind) -> FaultKind {
    let actions = "lose-request, lose-response, delay, hold, kill-client, kill-coordinator, \
                   kill-leader or watch (default: lose-response)";
    kind.option("action", actions)
        .option("api", "such as Produce, EndTxn, `EndTxn commit`, or `commit` for any commit of offsets (default: any)")
        .option("skip", "how many such requests pass first (default: 0)")
        .option("count", "how many are hit (default: 1; with `chance`, no limit)")
        .option("chance", "each one's chance of being hit, up to 1 (default: 1)")
        .option("stall", "the connection falls silent instead of closing (default: false)")
        .option("latency", "how long `delay` waits (default: 1s), or `hold` before it lets go (0s)")
        .option("until", "`hold` lets go after this later request (default: the resend)")
        .option("before", "`hold` lets go just before this later request")
        .option("within", "how long to wait for the first hit (default: 30s)")
        .option("optional", "a client that does without `api` is n/a, not a miss (default: false)")
        .option("early", "`kill-client` kills before the request arrives, not after (default: false)")
        .option("hold_writes", "`kill-client` first holds every Produce, for at most this long")
}

impl Options {
    pub(super) fn kills(&self) -> bool {
        use WireAction::{KillClient, KillCoordinator, KillLeader};
        matches!(self.action, KillClient | KillCoordinator | KillLeader)
    }

    /// Whether the client must be restarted, since it sends the request only as it starts.
    pub(super) fn restarts(&self) -> bool {
        let is_opening = self.api.as_ref().is_some_and(|api| api.is(ApiKey::InitProducerId));
        is_opening && self.action != WireAction::Watch
    }

    /// Refuses values out of range, and options that this action would silently ignore.
    pub(super) fn check(&self) -> Result<()> {
        use WireAction::{Delay, Hold, KillClient, LoseRequest, LoseResponse};
        let action = self.action;
        let options = [
            ("stall", self.stall, matches!(action, LoseRequest | LoseResponse | Hold)),
            ("latency", self.latency.is_some(), matches!(action, Delay | Hold)),
            ("until", self.until.is_some(), action == Hold),
            ("before", self.before.is_some(), action == Hold),
            ("count", self.count.is_some(), !self.kills()),
            ("early", self.early, action == KillClient),
            ("hold_writes", self.hold_writes.is_some(), action == KillClient),
        ];
        for (option, is_given, applies) in options {
            ensure!(!is_given || applies, "`{action}` takes no `{option}`");
        }
        let has_both = self.until.is_some() && self.before.is_some();
        ensure!(!has_both, "give `until` or `before`, not both");
        ensure!(self.count != Some(0), "`count` must be at least 1");
        let is_chance = |chance| chance > 0.0 && chance <= 1.0;
        ensure!(self.chance.is_none_or(is_chance), "`chance` must be above 0, and at most 1");
        for (option, time) in [
            ("latency", self.latency),
            ("hold_writes", self.hold_writes),
            ("within", Some(self.within)),
        ] {
            let fits = |time| (Duration::from_millis(1)..=LONGEST).contains(&time);
            ensure!(time.is_none_or(fits), "`{option}` must be from 1ms to 10m");
        }
        Ok(())
    }

    pub(super) fn rule(&self, hit: &Hit) -> Rule {
        let is_endless = self.chance.is_some() && !self.kills();
        let usual_latency = Duration::from_secs((self.action == WireAction::Delay).into());
        Rule {
            fault: hit.id,
            filter: self.api.clone(),
            skip: self.skip,
            count: self.count.unwrap_or(if is_endless { u32::MAX } else { 1 }),
            chance: self.chance.unwrap_or(1.0),
            seed: hit.seed,
            action: self.action,
            stall: self.stall,
            early: self.early,
            hold_writes: self.hold_writes.unwrap_or_default(),
            latency: self.latency.unwrap_or(usual_latency),
            release: (self.until.clone().map(Release::After))
                .or(self.before.clone().map(Release::Before))
                .unwrap_or(Release::AfterResend),
        }
    }
}
