// The address says which sale is shown, so that links, Back and a reload all work.

export const selectedSale = () => new URLSearchParams(location.hash.slice(1)).get("sale")?.trim() ?? "";

/** @param {string} id */
export const saleLink = (id) => `#sale=${encodeURIComponent(id)}`;
