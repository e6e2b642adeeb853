"""`compare`: the difference between systems that were scored or estimated alike."""

from __future__ import annotations  # So that inspect.signature need not import the estimates' modules.

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dercast.core.errors import DercastError
from dercast.core.types import StrPath
from dercast.datasets.recordings import is_path
from dercast.estimation.result_file import is_result_file, read_results
from dercast.estimation.results import Estimate
from dercast.scoring.comparison import Comparison, compare_scores
from dercast.scoring.results import Scores
from dercast.scoring.serialization import parse_saved_scores, read_saved_scores

if TYPE_CHECKING:
    from dercast.auditing.comparison import EstimateComparison

type Result = StrPath | Scores | Iterable[Estimate]


def compare(*results: Result | Sequence[Result] | Mapping[str, Result]) -> Comparison | EstimateComparison:
    """Compare each system with the first, on the same recordings.

    A result is what `score` returned or `score --json` saved. Pass them one by one, as a list, or as a
    mapping from the systems' names. Scores that differ in protocol, reference or recordings are rejected.

    The results may instead be estimates: what `estimate_many` yields, or files that `estimate --output`
    saved. One of those may contain all of the hypotheses. Their differences are unaudited.
    """
    named_results: list[tuple[str | None, Any]] = []
    for argument in results:
        if isinstance(argument, Mapping):
            named_results += argument.items()
        elif isinstance(argument, Sequence) and not isinstance(argument, str) and not _is_estimates(argument):
            named_results += [(None, result) for result in argument]
        else:
            named_results.append((None, argument))
    for _, result in named_results:
        if is_path(result) and not Path(result).exists():
            raise DercastError(f"{result}: no such file; check the path", code="file_not_found")
    names = _build_system_names(named_results)
    is_estimates = [_is_estimates(result) for _, result in named_results]
    if any(is_estimates):
        return _compare_estimates(named_results, names, is_estimates)
    systems = []
    for name, (_, result) in zip(names, named_results, strict=True):
        if isinstance(result, Scores):
            systems.append(parse_saved_scores(result.to_dict(), name, name))
        else:
            systems += read_saved_scores(result, name)
    if len(systems) < 2:
        message = f"expected two or more results, got {len(systems)}; save each with score --json, "
        raise DercastError(message + "or pass estimates", code="invalid_parameter")
    names = _number_duplicates([system.name for system in systems])
    return compare_scores([system._replace(name=name) for system, name in zip(systems, names, strict=True)])


def _is_estimates(result: Any) -> bool:
    if is_path(result):
        return is_result_file(result)
    if isinstance(result, Sequence):
        return bool(result) and isinstance(result[0], Estimate)
    return isinstance(result, Iterator)


def _compare_estimates(
    named_results: Sequence[tuple[str | None, Any]], names: Sequence[str], is_estimates: Sequence[bool]
) -> EstimateComparison:
    from dercast.auditing.comparison import compare_population
    from dercast.auditing.population import PopulationBuilder
    from dercast.estimation.aggregation import get_pooling_name

    if not all(is_estimates):
        estimates, other = (named_results[is_estimates.index(value)][1] for value in (True, False))
        raise DercastError(
            f"{estimates if is_path(estimates) else 'one result'}: contains estimates, and "
            f"{other if is_path(other) else 'another'} does not; pass only estimates, or only scores",
            code="invalid_results",
        )
    builder = PopulationBuilder()
    for source_name, (_, result) in zip(names, named_results, strict=True):
        # With several sources, the first hypothesis of each is named after it, as a score is.
        name_by_hypothesis: dict[str | None, str] = {}
        for estimate in read_results(result) if is_path(result) else result:
            hypothesis = get_pooling_name(estimate)
            name = f"{source_name}: {hypothesis}" if name_by_hypothesis else source_name
            builder.add(estimate, name_by_hypothesis.setdefault(hypothesis, name) if len(names) > 1 else None)
    source_names = ", ".join(names)
    return compare_population(builder.build_population(source_names), source_names)


def _build_system_names(named_results: Sequence[tuple[str | None, Any]]) -> list[str]:
    """Name each system by its file's stem; on a collision, by its path, and then by its position."""
    stems, paths = [], []
    for number, (name, result) in enumerate(named_results, 1):
        path = Path(result if is_path(result) else f"system {number}")
        stems.append(name or path.stem)
        paths.append(name or str(path))
    return _number_duplicates(stems if len(set(stems)) == len(stems) else paths)


def _number_duplicates(names: Sequence[str]) -> list[str]:
    name_counts = Counter(names)
    return [name if name_counts[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
