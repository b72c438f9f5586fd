# DIII-D, in the layout of the Tokamak-SI corpus: SHOT_processed.h5, with xdata and ydata in each group.
# A profile without `based_on` takes from here every threshold that it leaves out.
name: diii-d
time_unit: s  # the corpus's documents disagree; a record in ms is refused, not misread

signals:
  # Groups of the corpus.
  dalpha: {path: filterscopes, rows: [0, 1, 2, 3, 4, 5, 6, 7]}  # FS01 to FS08
  beam_power: {path: pinj, unit: W, add_channels: true}
  ece: {path: ece, unit: keV, max_rate_khz: 10}
  interferometer: co2
  line_integrated_density: {path: co2, rows: [2], unit: m^-2, max_rate_khz: 2}  # V2; only its ratios are used
  mirnov:  # six probes of the midplane array
    path: mirnov
    rows: [15, 16, 18, 20, 21, 22]
    angles_deg: [317.4, 132.5, 312.4, 19.5, 97.4, 307.0]
    unit: T/s
  # Groups that the corpus may lack. Add them under these names, or map your own.
  plasma_current: {path: ip, unit: A}
  line_density: {path: density, unit: m^-3}
  minor_radius: {path: aminor, unit: m}
  beta_n: betan
  internal_inductance: li
  n1_rms: {path: n1rms, unit: G}
  n2_rms: {path: n2rms, unit: G}
  radial_field: {path: dusbradial, unit: G}
  emission_height: {path: z_emission, unit: m}
  strike_height: {path: z_strike, unit: m}
  x_point_height: {path: z_xpoint, unit: m}
  probe_current: jsat

window:  # the plasma is the longest stretch with this current
  min_current_ka: 50
  bridge_ms: 10             # dips that do not end it
  density_fraction: 0.1     # without a current: this share of the top density
  max_record_s: 60          # a longer record has its times in the wrong unit

selection:  # a shot that fails one of these is not labelled
  min_duration_ms: 200
  min_peak_current_ka: 100
  min_flat_top_ms: 0
  flat_top_fraction: 0.9    # flat top is the time above this share of the top current
  min_beam_power_mw: 0
  required_signals: []

screening:
  stuck_ms: 5               # a detector that repeats one value for this long
  slow_stuck_ms: 100        # the same for densities, temperatures and mode amplitudes
  saturated_ms: 5           # a detector that stays at its top value for this long,
  saturated_band: 0.002     # to within this share of its range
  min_digitiser_steps: 2    # dead if its standard deviation is fewer steps than this
  min_neighbour_correlation: 0.5  # a chord below this with all its neighbours is noise
  max_clock_jitter: 0.05    # square waves and choppers keep their period to this share
