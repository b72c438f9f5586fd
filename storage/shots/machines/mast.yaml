# MAST, as FAIR-MAST publishes it. Each signal lists the 2024 names, today's names, then table columns.
# Every threshold is explained in diii-d.yaml; comments here say why a value differs.
name: mast
time_unit: s

signals:
  plasma_current:
    - {path: summary/plasma_current, unit: kA}
    - {path: summary/ip, unit: A}
    - {path: magnetics/ip, unit: A}
    - {path: ip, unit: A}
  beam_power:
    - {path: summary/total_power, unit: MW}
    - {path: summary/power_nbi, unit: W}
    - {path: power_nbi, unit: W}
  radiated_power:
    - {path: summary/power_radiated, unit: W}
    - {path: power_radiated, unit: W}
  line_density:
    - {path: summary/line_averaged_density, unit: m^-3}
    - {path: summary/line_average_n_e, unit: m^-3}
    - {path: line_average_n_e, unit: m^-3}
  line_integrated_density:
    - {path: summary/integrated_electron_density, unit: m^-2}
    - {path: interferometer/n_e_line, unit: m^-2}
    - {path: n_e_line, unit: m^-2}
  core_density:
    - {path: thomson_scattering/ne_core, unit: m^-3}
    - {path: thomson_scattering/n_e_core, unit: m^-3}
    - {path: n_e_core, unit: m^-3}
  core_temperature:
    - {path: thomson_scattering/te_core, unit: eV}
    - {path: thomson_scattering/t_e_core, unit: eV}
    - {path: t_e_core, unit: eV}
  minor_radius:
    - {path: equilibrium/minor_radius, unit: m}
    - {path: minor_radius, unit: m}
  beta_n: [equilibrium/beta_normal, equilibrium/beta_tor_normal]
  internal_inductance: equilibrium/li
  dalpha:  # best view first: wide midplane, tangential, midplane centre
    - path: [dalpha/dalpha_mid_plane_wide, dalpha/dalpha_tangential, dalpha/dalpha_mid_plane_center]
    - {path: spectrometer_visible/filter_spectrometer_dalpha_voltage, rows: [1, 2, 0]}
    - dalpha
  sxr:
    - path: [soft_x_rays/hcam_u, soft_x_rays/hcam_l, soft_x_rays/tcam]
      max_rate_khz: 20
    - path: [soft_x_rays/horizontal_cam_upper, soft_x_rays/horizontal_cam_lower, soft_x_rays/tangential_cam]
      max_rate_khz: 20
    - {path: sxr, max_rate_khz: 20}
  mirnov:  # in volts, and without angles: a rotating mode is found, but not its n or its field
    - path: [mirnov/omv_110, mirnov/omv_210, mirnov/omv_310]
    - magnetics/b_field_pol_probe_omv_voltage
    - mirnov

window:
  min_current_ka: 50
  bridge_ms: 10
  density_fraction: 0.1
  settle_ms: 50
  termination_ms: 10
  max_record_s: 20

selection:
  min_duration_ms: 50
  min_peak_current_ka: 100
  min_flat_top_ms: 0
  flat_top_fraction: 0.9
  min_beam_power_mw: 0
  required_signals: []

screening:
  stuck_ms: 5
  slow_stuck_ms: 50
  saturated_ms: 2
  saturated_band: 0.002
  min_digitiser_steps: 2
  min_neighbour_correlation: 0.5
  max_clock_jitter: 0.05

# MAST's pulses and confinement times are about a fifth of DIII-D's, so most times are shorter.
elm:
  min_rate_khz: 1
  smooth_ms: 0.15
  baseline_ms: 8
  min_rise: 0.25
  faint_rise: 0.1
  large_rise: 0.5
  min_sigmas: 6
  confirm_sigmas: 4
  max_rise_ms: 0.5
  min_spacing_ms: 0.5
  max_gap_ms: 50
  pad_ms: 3
  min_in_span: 3
  min_in_train: 5
  fast_gap_ms: 15
  min_density_loss: 0.01
  suspect_density_loss: 0.03
  heat_pulse_ms: 2

peak_rule:  # as published
  smooth_ms: 0.64
  prominence: 0.03
  min_spacing_ms: 3
  max_width_ms: 5
  min_peaks: 5
  max_gap_ms: 50
  pad_ms: 5

confinement:
  min_rate_khz: 0.2
  edge_ms: 3
  min_drop: 0.15            # midplane views also see the gas feed, which does not fall
  hold_ms: 10
  density_ms: 15
  min_density_gain: 0.05
  min_return: 0.3
  min_beam_power_mw: 0      # MAST has ohmic H-modes

sawtooth:
  min_rate_khz: 1
  bin_ms: 0.25
  span_ms: 1
  gap_ms: 0.5
  min_sigmas: 5
  min_channels: 2
  min_drop: 0.05
  rise_sigmas: 3
  min_contrast: 20
  min_temperature_kev: 0
  period_ms: [4, 100]
  max_period_ratio: 2.5
  min_crashes: 3

tearing:
  window_ms: 4
  band_khz: [1.5, 60]
  min_prominence_db: 12
  max_drift_per_ms: 0.02
  bridge_ms: 4
  merge_ms: 15
  min_duration_ms: 25
  max_n: 5
  min_phase_fit: 0.9
  n1_max_khz: 30
  seed_gauss:               # the probes are not calibrated
  floor_gauss: 1
  floor_fraction: 0.1
  harmonic_ratio: 0.57
  locking_khz: 5            # a mode halts within a few windows, so its last kHz are not seen
  locked_gauss: 5

ae:
  window_ms: 0.5
  band_khz: [60, 250]       # the field is low, and with it the Alfvén speed
  min_prominence_db: 10
  max_harmonic: 12
  bin_ms: 10
  min_duty: 0.4
  min_duration_ms: 20
  min_beam_power_mw: 0.1

# No signal is mapped for these two, so they are not observable; the values are DIII-D's.
rwm:
  min_rate_khz: 0.2
  baseline_ms: 100
  onset_gauss: 5
  growth_ms: [1, 30]
  no_wall_factor: 2.4
  uncertain_ms: 20
  end_beta_fraction: 0.6
  duration_ms: [10, 300]

detachment:
  bin_ms: 50
  attached_below: 0.35
  detached: [0.5, 1.2]
  lowest_front: -0.25
  min_leg_m: 0.1
  probe_attached: 0.75
  probe_detached: 0.5
  marfe_ms: 100
  marfe_greenwald: 0.8
