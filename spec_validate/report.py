"""The records that a check returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .args.server_args import ServerArgs
from .frozen import Frozen
from .redaction import shown
from .rules.step import Stage
from .unknown import Need

if TYPE_CHECKING:
    from .fixes import Fix


class Unchecked(NamedTuple):
    """A rule that could not run: `needs` is the kind of thing missing, `reason` a sentence."""

    rule: str
    needs: Need
    reason: str


class Change(NamedTuple):
    """A field or variable that SGLang sets or overrides. `before` is None if it was not given."""

    name: str
    before: Any
    after: Any
    rule: str

    def __repr__(self) -> str:
        before, after = shown(self.name, self.before), shown(self.name, self.after)
        return f"Change(name={self.name!r}, before={before}, after={after}, rule={self.rule!r})"


class Finding(Frozen):
    _uncompared = ("error", "finder")

    rule: str
    stage: Stage
    message: str
    flags: tuple[str, ...]
    hint: str
    when: str | None = None  # late findings: when the server would have died
    error: Exception | None = None  # None for advice
    finder: Callable[[Finding], tuple[Fix, ...]] | None = None  # behind `fixes`

    @property
    def fixes(self) -> tuple[Fix, ...]:
        """Up to three edits, each re-checked to clear this error and add none. Found on demand."""
        return self.finder(self) if self.finder and self.error else ()


class Report(Frozen):
    _uncompared = ("error",)

    release: str
    error: Exception | None
    findings: tuple[Finding, ...]
    resolved: ServerArgs
    changes: tuple[Change, ...]
    unchecked: tuple[Unchecked, ...]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """No known rejection."""
        return self.error is None

    @property
    def complete(self) -> bool:
        """Nothing was left unchecked."""
        return not self.unchecked

    def __repr__(self) -> str:
        from .display.text import headline

        return f"<Report: {headline(self)}>"

    def __str__(self) -> str:
        from .display.text import report_text

        return report_text(self)

    def _repr_html_(self) -> str:
        from .display.html import report_html

        return report_html(self)


class Comparison(dict[str, Report]):
    """One launch's report in each release, oldest first."""

    def __repr__(self) -> str:
        passing = ", ".join(release for release, report in self.items() if report.ok)
        return f"<Comparison: passes in {passing or 'no release'}>"

    def __str__(self) -> str:
        from .display.text import comparison_text

        return comparison_text(self)

    def _repr_html_(self) -> str:
        from .display.html import comparison_html

        return comparison_html(self)
