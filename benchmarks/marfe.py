"""One streaming MARFE step on a colour frame, on one core.

The peer processes the whole frame with scikit-image and steps the same network in eager torch. It is spared
the signals, flash test and refinement. Weights are untrained, as the time does not depend on them.
"""

import time

import cv2
import numpy as np
from filament_tracer.storage.shots.marfe_profile import MarfeProfile
from filament_tracer.tasks.marfe.image import region_map
from filament_tracer.tasks.marfe.inputs import Cleaner, is_observed
from filament_tracer.tasks.marfe.observer import observe
from filament_tracer.tasks.marfe.refinement import fit_refinement
from filament_tracer.tasks.marfe.synthetic import camera_section, synthetic_shot

from .harness import Result, timed

SIZE, LARGER_SIZE = (640, 360), (1021, 769)
PEER_CYCLES = slice(300, 500)


def enlarged(shot, size):
    for cycle in shot.cycles():
        if cycle.frame is None:
            yield cycle
        else:
            frame = cv2.resize(cycle.frame, size, interpolation=cv2.INTER_NEAREST)
            yield cycle._replace(frame=cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB))


def fitted_refinement():
    small = MarfeProfile(**camera_section())
    table = np.concatenate([observe(synthetic_shot(0, index).cycles(), small) for index in range(12)])
    table = table[is_observed(table)]
    return fit_refinement(table, Cleaner(small, None).bright(table))


def peer_times(network, cleaner, shot, readings):
    import torch
    from filament_tracer.tasks.marfe.network import initial_state
    from skimage import color, morphology

    inside, size = region_map(cleaner.camera) > 0, cleaner.camera.frame_size
    inputs = torch.from_numpy(cleaner.inputs(observe(enlarged(shot, size), cleaner.camera)))

    @torch.inference_mode()
    def step(frame, now, state):
        bright = (color.rgb2gray(frame) > cleaner.camera.threshold - 1e-6) & inside
        return morphology.opening(bright, np.ones((3, 3), bool)).sum() / inside.sum(), *network(now, state)

    times = []
    with torch.inference_mode():
        state = network(inputs[: PEER_CYCLES.start], initial_state())[1]
    for index, (cycle, ours) in enumerate(zip(enlarged(shot, size), readings, strict=False)):
        if PEER_CYCLES.start <= index < PEER_CYCLES.stop:
            frame = np.zeros((*inside.shape, 3), np.uint8) if cycle.frame is None else cycle.frame
            seconds, (area, risk, state) = timed(step, frame, inputs[index : index + 1], state)
            if ours.alarm != "not observable":
                assert abs(area - ours.raw_area) < 1e-9 and abs(risk.item() - ours.risk) < 1e-4
                times.append(seconds)
    return times


def timed_on_core(stream, cycle):
    return timed(stream.step, *cycle, clock=time.thread_time)


def step_times(network, graph, cleaner, shots):
    """Milliseconds of each observable step: ours by the wall clock and by CPU time, and the peer's."""
    import torch
    from filament_tracer.tasks.marfe.stream import Stream

    stream, steps = Stream(cleaner, graph, threshold=0.5), []
    threads = cv2.getNumThreads(), torch.get_num_threads()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    try:
        for shot in shots:
            stream.reset()
            steps += [
                timed(timed_on_core, stream, cycle) for cycle in enlarged(shot, cleaner.camera.frame_size)
            ]
        peer = peer_times(network, cleaner, shots[0], [reading for _, (_, reading) in steps])
    finally:
        cv2.setNumThreads(threads[0])
        torch.set_num_threads(threads[1])
    ours, on_core = 1e3 * np.array([(wall, cpu) for wall, (cpu, reading) in steps if not reading.reason]).T
    return ours, on_core, 1e3 * np.array(peer)


def measure(work, quick):
    from filament_tracer.tasks.marfe.network import Forecaster, export_step
    from filament_tracer.tasks.neural.trainer import seeded

    with seeded(0):
        network = Forecaster().eval()
    graph, refinement = export_step(network), fitted_refinement()
    shots = [synthetic_shot(0, index) for index in range(1, 3 if quick else 21)]
    for size in (SIZE,) if quick else (SIZE, LARGER_SIZE):
        cleaner = Cleaner(MarfeProfile(**camera_section(size)), refinement)
        ours, on_core, peer = step_times(network, graph, cleaner, shots)
        job = f"MARFE streaming step, {size[0]} × {size[1]} colour frame"
        for name, percentile, limit in (("median", 50, 0.5), ("99th percentile", 99, 1.0)):
            milliseconds, peers = (float(np.percentile(times, percentile)) for times in (ours, peer))
            goal = {"target": f"under {limit:g} ms", "met": milliseconds < limit} if size == SIZE else {}
            yield Result(f"{job}, {name}", milliseconds, "ms", "scikit-image and eager torch", peers, **goal)
        # On a busy machine the wall clock also counts the time that other programs held the core.
        yield Result(f"{job}, 99th percentile of CPU time", float(np.percentile(on_core, 99)), "ms")
