"""The `marfe:` section of a machine profile: one camera's regions, thresholds and timing."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from ..settings import Settings

REGIONS = ("upper", "middle", "lower")
SIZE_TOLERANCE = 2
"""Pixels by which a frame may differ from `frame_size`, as exported frames do."""

Polygon = Annotated[list[tuple[float, float]], Field(min_length=3)]
Fraction = Annotated[float, Field(gt=0, lt=1)]


class Regions(Settings):
    """Polygons of [x, y] pixels, from the top left corner, on the high-field side."""

    upper: Polygon
    middle: Polygon
    lower: Polygon


class MarfeProfile(Settings):
    frame_size: tuple[PositiveInt, PositiveInt]
    """Width and height of the frames that the regions were drawn on."""

    regions: Regions

    exclude: list[Polygon] = Field(default_factory=list)
    """Polygons cut out of the regions, such as tiles that always glint."""

    frame_rate_hz: PositiveFloat
    """The camera's nominal rate, which says when a frame is overdue."""

    frame_jitter_ms: Annotated[float, Field(ge=0)] = 0
    """How late a frame may be before it counts as dropped."""

    first_frame_ms: float | None = None
    """Shot time of the first frame, for recordings that come without times."""

    full_scale: PositiveFloat | None = None
    """The value of a saturated pixel, such as 4095. Needed unless frames are 8-bit."""

    threshold: Fraction = 0.8
    """A pixel is bright from this fraction of full scale."""

    opening: Annotated[int, Field(ge=1, le=31)] = 3
    """Side of the square, an odd number of pixels, that a bright patch must contain."""

    min_area: Fraction = 0.01
    """The bright fraction of all three regions above which a frame gets the first label."""

    flash_ratio: Annotated[float, Field(gt=1)] = 1.4
    """A frame is a flash if the light outside the regions is this many times its recent median."""

    flash_memory: Annotated[int, Field(ge=1, le=1000)] = 41
    """How many frames that median looks back."""

    glare: Fraction = 0.6
    """Mean light outside the regions, as a fraction of full scale, above which any frame is a flash."""

    dark: Fraction = 0.01
    """Mean light of a frame, as a fraction of full scale, below which the camera counts as blind."""

    cycle_ms: Annotated[float, Field(ge=0.05, le=20)] = 1
    """The step of labels and forecasts."""

    max_signal_age_ms: PositiveFloat = 12
    """A signal is stale once its latest sample is older than this."""

    stuck_ms: PositiveFloat = 30
    """Density or temperature is stale once it has kept exactly one value for longer than this."""

    min_current_ka: PositiveFloat = 50
    """Below this current there is no plasma to observe."""

    density: Literal["core_density", "line_density"] = "core_density"
    """The signal taken as n_e, and used in the Greenwald fraction."""

    minor_radius_m: PositiveFloat | None = None
    """A fixed minor radius for the Greenwald fraction, in place of the `minor_radius` signal."""

    synthetic: bool = False
    """Marks every result as synthetic."""

    @model_validator(mode="after")
    def _fits_the_frame(self) -> Self:
        if self.opening % 2 == 0:
            raise ValueError("opening must be an odd number of pixels")
        width, height = self.frame_size
        for name in REGIONS:
            for x, y in getattr(self.regions, name):
                if not (0 <= x <= width and 0 <= y <= height):
                    raise ValueError(
                        f"the {name} region's corner [{x:g}, {y:g}] is outside a frame {width} wide and "
                        f"{height} high; corners are [x, y] and frame_size is [width, height]"
                    )
        return self
