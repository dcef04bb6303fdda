# What a hunt can do to any system. `here` is the node at the hook, or else a leader.
#
# Recovery code runs least, and has most to do after a crash on top of another fault. So that is the
# commonest second move. The commonest first ones leave a node at work, and alone.
actions:
  bounce: { step: { kind: kill, target: here, duration: 100ms }, opens: 0.7, follows: 8 }
  kill: { step: { kind: kill, target: here }, opens: 0.5, follows: 0.5 }
  kill another: { step: { kind: kill, target: another }, opens: 0.5, follows: 0.5 }
  kill the rest: { step: { kind: kill, target: rest }, opens: 0.2, follows: 0.2 }
  stop: { step: { kind: stop, target: here, grace: 6s }, opens: 0.3, follows: 0, unhooked: true }
  pause: { step: { kind: pause, target: here } }
  pause another: { step: { kind: pause, target: another } }
  pause the rest: { step: { kind: pause, target: rest }, opens: 2 }
  cut: { step: { kind: partition, target: here }, opens: 2 }
  cut another: { step: { kind: partition, target: another } }
  kill a client: { step: { kind: kill, target: client }, opens: 0.7, follows: 0.7 }
