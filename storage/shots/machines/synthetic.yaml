# The synthetic shots that `events example` writes: DIII-D's layout and thresholds, with fewer channels.
name: synthetic
based_on: diii-d

signals:
  line_integrated_density:
  mirnov: {path: mirnov, unit: T/s, angles_deg: [20, 97, 132, 200, 307, 340]}
