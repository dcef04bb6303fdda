//! `hold`: one thread of a JVM stands still at a hook, as it may when the scheduler passes it over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::{select_all, try_join_all};
use futures::{FutureExt, TryFutureExt};
use serde::Deserialize;
use shakedown_nemesis::{
    Claim, Fault, FaultKind, Hit, Node, NodeKind, NodeName, Proof, Scope, Setting, SpecError,
    State, Target, async_trait,
};
use smart_default::SmartDefault;
use tokio::time::timeout;

use super::java_agent::{self, Answer, Rule};
use super::{Hook, Hooks};

/// The fault's name.
pub const NAME: &str = "hold";

/// How long a running JVM may take to find a hook's method.
const READY_LIMIT: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_mins(10);

pub(super) fn kind(hooks: Arc<Hooks>) -> FaultKind {
    let make = move |options| Hold { options, hooks: hooks.clone(), held: None };
    FaultKind::with(NAME, "Holds the first thread of a JVM that reaches a hook", make)
        .option("hook", "one of `shakedown list hooks`, or of the test's `hooks`")
        .option("where", "a regular expression for some of the hook's facts")
        .option("skip", "how many matching calls pass first, in each JVM (default: 0)")
        .option("within", "how long to wait for a thread (default: 60s)")
        .option("ahead", "whether a script goes on before a thread has come (default: false)")
        .option("limit", "when the thread goes on by itself, whatever happens (default: 10m)")
}

#[derive(Deserialize, SmartDefault)]
#[serde(default)]
struct Options {
    hook: Option<String>,
    #[serde(rename = "where")]
    conditions: BTreeMap<String, serde_json::Value>,
    skip: u32,
    #[serde(with = "humantime_serde")]
    #[default(Duration::from_mins(1))]
    within: Duration,
    ahead: bool,
    #[serde(with = "humantime_serde")]
    #[default(LONGEST)]
    limit: Duration,
}

struct Hold {
    options: Options,
    hooks: Arc<Hooks>,
    /// The node, and what its agent said.
    held: Option<(NodeName, String)>,
}

impl Hold {
    fn hook(&self) -> Result<(&str, &Hook)> {
        let name = self.options.hook.as_deref().context("it needs a `hook`")?;
        if let Some(hook) = self.hooks.known.get(name) {
            return Ok((name, hook));
        }
        match self.hooks.absent.get(name) {
            Some(reason) => bail!("this version has no hook `{name}`: {reason}"),
            None => bail!(SpecError::unknown("hook", name, self.hooks.known.keys()).message),
        }
    }

    /// The step's own, in which a number is as good as text.
    fn conditions(&self) -> BTreeMap<String, String> {
        let text = |it: &serde_json::Value| it.as_str().map_or_else(|| it.to_string(), Into::into);
        self.options.conditions.iter().map(|(fact, it)| (fact.clone(), text(it))).collect()
    }

    fn rule(&self, hit: &Hit) -> Result<Rule<'_>> {
        let (name, hook) = self.hook()?;
        let partition = hit.key.and_then(|key| self.hooks.partitions.get(&key));
        let partition = partition.map(|it| ("partition".into(), regex_lite::escape(it)));
        let partition = partition.filter(|(fact, _)| hook.facts.contains_key(fact));
        let conditions = hook.conditions.clone().into_iter().chain(self.conditions());
        let Options { skip, limit, .. } = self.options;
        Ok(Rule { name, hook, conditions: conditions.chain(partition).collect(), skip, limit })
    }

    /// Fails unless a node that runs has the hook. One that does not reads the rule as it starts.
    async fn arm(&self, hit: &Hit, node: &NodeName) -> Result<()> {
        let rule = self.rule(hit)?;
        java_agent::arm(hit, node, &rule).await?;
        let is_running = async || anyhow::Ok(hit.nodes.state(node).await? == State::Running);
        if !is_running().await? {
            return Ok(());
        }
        let ready = timeout(READY_LIMIT, java_agent::await_answer(hit, node, Answer::Ready)).await;
        let Hook { class, method, .. } = rule.hook;
        ensure!(
            ready.ok().transpose()?.is_some() || !is_running().await?,
            "{node} has no hook `{}`: no JVM there has `{method}` in {class}; see its log",
            rule.name
        );
        Ok(())
    }

    async fn first_held(&self, hit: &Hit) -> Result<Option<(NodeName, String)>> {
        let on = |node| {
            java_agent::await_answer(hit, node, Answer::Held).map_ok(move |it| (node, it)).boxed()
        };
        tokio::select! {
            (held, ..) = select_all(hit.targets.iter().map(on)) => {
                held.map(|(node, text)| Some((node.clone(), text)))
            }
            _ = timeout(self.options.within, hit.ended()) => Ok(None),
        }
    }
}

#[async_trait]
impl Fault for Hold {
    async fn inject(&mut self, hit: &Hit) -> Result<()> {
        hit.each(|node| self.arm(hit, node)).await?;
        if self.options.ahead {
            hit.let_script_go_on();
        }
        self.held = self.first_held(hit).await?;
        let Some((first, text)) = &mut self.held else { return Ok(()) };
        hit.strike(first);
        let release = async |node| {
            java_agent::disarm(hit, node).await?;
            anyhow::Ok(java_agent::answer(hit, node, Answer::Held).await?.and(Some(node)))
        };
        let others = hit.targets.iter().filter(|node| *node != first);
        for node in try_join_all(others.map(release)).await?.into_iter().flatten() {
            *text += &format!("; {node} held one too, and let it go");
        }
        Ok(())
    }

    async fn verify(&mut self, _: &Hit) -> Result<Proof> {
        Ok(match &self.held {
            Some((node, text)) => Proof::Effect(format!("{node} {text}")),
            None => Proof::Missed(format!("no thread reached `{}` in time", self.hook()?.0)),
        })
    }

    async fn heal(&mut self, hit: &Hit) -> Result<()> {
        hit.each(|node| java_agent::disarm(hit, node)).await?;
        let Some((node, _)) = &self.held else { return Ok(()) };
        let limit = humantime::format_duration(self.options.limit);
        let expired = java_agent::answer(hit, node, Answer::Expired).await?;
        ensure!(expired.is_none(), "the thread went on by itself after {limit}, its `limit`");
        Ok(())
    }

    fn check(&self, scope: &Scope) -> Result<()> {
        let (name, hook) = self.hook()?;
        let is_plain = |it: &serde_json::Value| it.is_string() || it.is_number() || it.is_boolean();
        ensure!(
            self.options.conditions.values().all(is_plain),
            "in `where`, write a choice as `a|b`"
        );
        hook.check_conditions(&self.conditions()).with_context(|| format!("at `{name}`"))?;
        let Options { within, limit, .. } = self.options;
        let is_bounded = |time| !Duration::is_zero(&time) && time <= LONGEST;
        ensure!(is_bounded(within) && is_bounded(limit), "`within` and `limit` take up to 10m");
        let is_ours = |it: &&&Node| it.kind == NodeKind::Client && !it.is_instance();
        match scope.candidates.iter().find(is_ours) {
            Some(client) => bail!("{} is neither a server nor an application", client.name),
            None => Ok(()),
        }
    }

    fn default_target(&self, _: &Setting) -> Target {
        Target::new(self.hook().ok().and_then(|it| it.1.target.as_deref()).unwrap_or("brokers"))
    }

    fn claims(&self) -> &'static [Claim] {
        &[]
    }

    fn strikes_first(&self) -> bool {
        true
    }

    fn deadline(&self, _: &Hit) -> Duration {
        READY_LIMIT + self.options.within + Duration::from_mins(1)
    }

    fn variant(&self) -> Option<String> {
        self.options.hook.clone()
    }
}
