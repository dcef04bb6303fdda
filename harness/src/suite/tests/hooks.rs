//! Hooks in a suite.

use super::*;

#[test]
fn only_the_nodes_that_may_be_held_get_the_agent_and_keep_it_through_an_upgrade() {
    let suite = load(
        "tests: [{ name: a, script: [{ kind: hold, hook: txn-end, target: n2 },
                                     { kind: upgrade, to: { config: { num.io.threads: 3 } } }] }]",
    );
    let specs = suite.tests[0].all_specs().into_iter();
    let hooked = specs.filter(|it| it.payload.attached().is_some()).map(|it| it.node.name.0);
    assert_eq!(Vec::from_iter(hooked), ["n2", "n2"]);
}

#[test]
fn a_hook_that_cannot_work_is_refused_with_the_reason() {
    let own = |hook| format!("hooks: {{ mine: {hook} }}");
    let hold = |keys| format!("script: [{{ kind: hold, {keys} }}]");
    let old = format!("system: {{ version: 3.9.2 }}, {}", hold("hook: share-acknowledge"));
    let mistakes = [
        (old, "it needs Kafka 4.0.0 or later"),
        (format!("system: {{ kind: nats }}, {}", hold("hook: txn-end")), "only for kafka"),
        (hold("hook: txn-ends"), "unknown hook `txn-ends`"),
        (hold("skip: 1"), "it needs a `hook`"),
        (hold("hook: txn-end, where: { partition: a }"), "no fact `partition`"),
        (hold("hook: txn-end, where: { outcome: '(' }"), "`outcome`"),
        (hold("hook: txn-end, where: { outcome: [commit, abort] }"), "as `a|b`"),
        (hold("hook: txn-end, target: c1"), "c1 is neither a server nor an application"),
        (hold("hook: txn-end, limit: 11m"), "up to 10m"),
        (own("{ class: a/B, method: c }"), "`class` must be a full name"),
        (own("{ class: a.B, method: c() }"), "`method` must be a name alone"),
        (own("{ class: a.B, method: c, facts: { id: result } }"), "the fact `id`"),
    ];
    for (keys, words) in mistakes {
        assert_refused(&format!("tests: [{{ name: a, {keys} }}]"), "s.yaml:1", words);
    }
}

#[test]
fn kafka_s_own_hooks_meet_the_rules_for_a_suite_s() {
    let suite = load("tests: [{ name: a }]");
    let hooks = &suite.tests[0].system.hooks.known;
    assert!(hooks.len() >= 40);
    hooks.values().for_each(|hook| hook.check().unwrap());
}
