# What a hunt can do to any system. `here` is the node at the hook, or else a leader.
actions:
  kill: { step: { kind: kill, target: here } }
  kill another: { step: { kind: kill, target: another } }
  kill the rest: { step: { kind: kill, target: rest } }
  stop: { step: { kind: stop, target: here, grace: 6s }, unhooked: true }
  pause: { step: { kind: pause, target: here } }
  pause another: { step: { kind: pause, target: another } }
  pause the rest: { step: { kind: pause, target: rest } }
  cut: { step: { kind: partition, target: here } }
  cut another: { step: { kind: partition, target: another } }
  kill a client: { step: { kind: kill, target: client } }
