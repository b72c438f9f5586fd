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
