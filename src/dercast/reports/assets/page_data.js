// Reads the data blocks that reports/html/document.py writes into the page.

const readBlock = (id) => document.getElementById(id)?.textContent;

export const pageData = JSON.parse(readBlock("page"));
export const hasDetail = (rowIndex) => Boolean(document.getElementById(`detail-${rowIndex}`));
export const readDetail = (rowIndex) => JSON.parse(readBlock(`detail-${rowIndex}`));
export const getRowDer = (rowIndex) => pageData.rows[rowIndex].cells[pageData.columns.findIndex(({ kind }) => kind === "bar")];

// Returns the `source` argument of `Player`.
export function readAudioSource(rowIndex) {
  const audioIndex = pageData.rows[rowIndex].audio;
  if (audioIndex == null) return null;
  if (pageData.links) return pageData.links[audioIndex];
  const binary = atob(readBlock(`audio-${audioIndex}`));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return { blob: new Blob([bytes], { type: "audio/mpeg" }) };
}

// Returns the indices of the rows for the same recording as `rowIndex`, by ascending DER.
export function findHypothesisRows(rowIndex) {
  const isSameRecording = (index) => pageData.rows[index].recording === pageData.rows[rowIndex].recording && hasDetail(index);
  return [...pageData.rows.keys()].filter(isSameRecording).sort((first, second) => getRowDer(first) - getRowDer(second));
}

// Returns the index of the best row if the page has a single recording, which needs no overview; otherwise null.
export function findSingleRecordingRow() {
  const rowIndices = pageData.rows.length ? findHypothesisRows(0) : [];
  return rowIndices.length === pageData.rows.length ? rowIndices[0] : null;
}
