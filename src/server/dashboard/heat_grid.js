// Where the heat map's cells go. A cell is {expert, ranks, column}, and in the view by rank it has its `rank`.

// For each expert, the ranks that hold it.
function holdersOf(expertsByRank, experts) {
  const holders = Array.from({ length: experts }, () => []);
  expertsByRank.forEach((held, rank) => held.forEach((expert) => holders[expert]?.push(rank)));
  return holders;
}

// A column for each expert.
function gridByExpert(layers, placement) {
  const columns = layers[0].totals.length;
  return {
    columns,
    rows: layers.map(({ number }) =>
      holdersOf(placement[number] ?? [], columns).map((ranks, expert) => ({ expert, ranks, column: expert })),
    ),
    labels: Array.from({ length: columns }, (_, column) => ({ text: `${column}`, column, span: 1 })),
  };
}

// A block of columns for each rank, with its experts from the hottest down.
function gridByRank(layers, placement) {
  const placed = layers.map(({ number }) => placement[number] ?? []);
  const slots = Math.max(...placed.flat().map((held) => held.length));
  const stride = slots + 0.5;
  const rows = layers.map(({ totals }, row) => {
    const holders = holdersOf(placed[row], totals.length);
    // Totals, because an order by recent loads would shuffle under the pointer.
    const load = (expert) => totals[expert] / holders[expert].length;
    return placed[row].flatMap((held, rank) =>
      held
        .toSorted((one, other) => load(other) - load(one))
        .map((expert, slot) => ({ expert, rank, ranks: holders[expert], column: rank * stride + slot })),
    );
  });
  const name = placed[0].length > ROOMY_RANKS ? "" : "Rank ";
  const labels = placed[0].map((_, rank) => ({ text: name + rank, rank, column: rank * stride, span: slots }));
  return { columns: labels.length * stride - 0.5, rows, labels };
}
