# An ODROID-XU4 on its big cores, fed by a SmartPower2 whose USB cable goes to this machine.
datasets:
  cifar10:
models:
  net_a: {architecture: c2f_a, width: 0.5}
devices:
  xu4:
    ssh: odroid@xu4
    threads: [1, 4]
    affinity: [4, 5, 6, 7]
    meter: {kind: smartpower2, port: /dev/ttyUSB0}
runtimes: [opencv]
precisions: [fp32]
cost: energy
