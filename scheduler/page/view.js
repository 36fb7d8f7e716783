// What the parts of the page share: the batch that it is narrowed to, and a way to read anew.

/** It is in the address, so a link or the back button leads to it. */
export const chosenBatch = () => new URLSearchParams(location.hash.slice(1)).get("batch");

export function chooseBatch(batch) {
  location.hash = batch ? new URLSearchParams({ batch }) : "";
}

export const requestRefresh = () => dispatchEvent(new Event("refresh"));
