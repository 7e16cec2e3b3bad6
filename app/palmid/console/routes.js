// Addresses within the console: `#page?name=value`.

export function address(page, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return `#${page}${query && `?${query}`}`;
}

export function here() {
  const [page, ...query] = location.hash.slice(1).split("?");
  return { page, values: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

export const go = (page, values) => location.assign(address(page, values));

/** Change the address without leaving the page, so that a reload or Back comes to the same view. */
export const remember = (page, values) => history.replaceState(null, "", address(page, values));
