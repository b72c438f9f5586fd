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
  settle_ms: 100            # no L-H transition or ELM this soon after breakdown
  termination_ms: 20        # no ELM or sawtooth crash this near the end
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

elm:
  min_rate_khz: 1           # a slower signal cannot show the phenomenon: it is not observable
  smooth_ms: 0.3
  baseline_ms: 15           # running median; a burst must be narrower than half of this
  min_rise: 0.25            # a burst stands this share above the baseline
  faint_rise: 0.1           # in a fast train, this is enough
  large_rise: 0.5           # above this it is more than a sawtooth's heat pulse
  min_sigmas: 6             # and any burst stands this far above the local scatter
  confirm_sigmas: 4         # what another view must show to confirm it
  max_rise_ms: 1            # it gains half its height within this time
  min_spacing_ms: 2         # bursts with less quiet between them are one
  max_gap_ms: 50            # ELMs this close share a span
  pad_ms: 5
  min_in_span: 5            # fewer in H-mode are single ELMs
  min_in_train: 5           # bursts needed outside a known H-mode
  fast_gap_ms: 10           # a train this dense counts if two views see it
  min_density_loss: 0.01    # a train of large bursts counts if they expel this share of the density
  suspect_density_loss: 0.03  # any other burst that expels this share is uncertain
  heat_pulse_ms: 3          # a burst this soon after a sawtooth crash may be its heat pulse

peak_rule:  # the published ELM baseline, on D-alpha scaled from 0 to 1
  smooth_ms: 0.64
  prominence: 0.03
  min_spacing_ms: 3
  max_width_ms: 5
  min_peaks: 5
  max_gap_ms: 50
  pad_ms: 5

confinement:
  min_rate_khz: 0.2
  edge_ms: 5                # L-H: D-alpha falls within this time,
  min_drop: 0.3             # by this share,
  hold_ms: 30               # and stays down for this long,
  density_ms: 40            # while over this time the density
  min_density_gain: 0.05    # gains this share more than its earlier trend
  min_return: 0.3           # H-L: the mirror image, with the density falling
  min_beam_power_mw: 0.5    # with less, the H-mode is uncertain

sawtooth:
  min_rate_khz: 0.5
  bin_ms: 0.5
  span_ms: 3                # a step compares means over this time,
  gap_ms: 1                 # either side of this gap
  min_sigmas: 6             # neighbouring channels fall by this many times their scatter,
  min_channels: 2           # at least this many of them,
  min_drop: 0.05            # and a core channel by this share
  rise_sigmas: 4            # inversion: a channel outside them rises by this much
  min_contrast: 20          # not observable if the core is less than this times its scatter,
  min_temperature_kev: 0.5  # or if ECE is colder than this
  period_ms: [20, 250]
  max_period_ratio: 2.5     # of consecutive periods in a train
  min_crashes: 3

tearing:
  window_ms: 10.24
  band_khz: [1.5, 60]
  min_prominence_db: 12     # of a line over the spectrum around it
  max_drift_per_ms: 0.02    # share of its frequency; faster is a chirp
  bridge_ms: 10             # a line may vanish for this long
  merge_ms: 50              # dips in amplitude that do not end a mode
  min_duration_ms: 50
  max_n: 5
  min_phase_fit: 0.9
  n1_max_khz: 30
  seed_gauss: [12, 6]       # RMS of n = 1 and n = 2; leave empty for uncalibrated probes
  floor_gauss: 1            # a mode extends down to this field,
  floor_fraction: 0.1       # or this share of its peak
  harmonic_ratio: 0.57      # an n = 2 below this share of n = 1 is its harmonic
  locking_khz: 3            # a line that ends below this may have locked,
  locked_gauss: 5           # and has if the radial field steps by this much

ae:
  window_ms: 1
  band_khz: [80, 250]
  min_prominence_db: 10
  max_harmonic: 12          # multiples of a stronger line below the band are not counted
  bin_ms: 10
  min_duty: 0.4             # share of a bin that must hold a line
  min_duration_ms: 20
  min_beam_power_mw: 0.1    # with less, the activity is uncertain

rwm:
  min_rate_khz: 0.2
  baseline_ms: 100          # trailing median of the n = 1 field
  onset_gauss: 5            # above that baseline
  growth_ms: [1, 30]        # e-folding time at onset
  no_wall_factor: 2.4       # beta_N must exceed this times l_i
  uncertain_ms: 20          # before the onset
  end_beta_fraction: 0.6
  duration_ms: [10, 300]

detachment:  # the front is the emission's height along the leg: 0 at the strike point, 1 at the X-point
  bin_ms: 50
  attached_below: 0.35
  detached: [0.5, 1.2]
  lowest_front: -0.25
  min_leg_m: 0.1
  probe_attached: 0.75      # probe current over its attached level
  probe_detached: 0.5
  marfe_ms: 100
  marfe_greenwald: 0.8
