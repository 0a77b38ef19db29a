package api

// ItemFile is what the node has read in a CSV file of items.
type ItemFile struct {
	// Layout is plain, shopify or woocommerce.
	Layout string `json:"layout"`
	// Columns has the header that each column was read from.
	Columns map[string]string `json:"columns"`
	Items   []FileItem        `json:"items"`
	BadRows []BadRow          `json:"bad_rows"`
	// Notes are sentences on what was passed over or put together.
	Notes []string `json:"notes"`
}

// FileItem is an item as a file has it. Rows count from 1, as in a spreadsheet.
type FileItem struct {
	Row   int    `json:"row"`
	ID    string `json:"id"`
	Stock int64  `json:"stock"`
	Name  string `json:"name"`
	Price *int64 `json:"price"`
	// PerUserLimit is 0 for none.
	PerUserLimit int64 `json:"per_user_limit"`
}

// BadRow is a row that gives no item. Detail names each cell that is at fault.
type BadRow struct {
	Row    int    `json:"row"`
	Detail string `json:"detail"`
}
