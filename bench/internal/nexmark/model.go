package nexmark

// Model.java has the same types, with the same fields in the same order, so both engines write the same bytes.
// Prices are whole cents, and times are milliseconds since 1970.

type person struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	Email      string `json:"email"`
	CreditCard string `json:"creditCard"`
	City       string `json:"city"`
	State      string `json:"state"`
	Time       int64  `json:"time"`
	Extra      string `json:"extra"`
}

type auction struct {
	ID          int64  `json:"id"`
	Item        string `json:"item"`
	Description string `json:"description"`
	InitialBid  int64  `json:"initialBid"`
	Reserve     int64  `json:"reserve"`
	Time        int64  `json:"time"`
	Expires     int64  `json:"expires"`
	Seller      int64  `json:"seller"`
	Category    int64  `json:"category"`
	Extra       string `json:"extra"`
}

type bid struct {
	Auction int64  `json:"auction"`
	Bidder  int64  `json:"bidder"`
	Price   int64  `json:"price"`
	Channel string `json:"channel"`
	URL     string `json:"url"`
	Time    int64  `json:"time"`
	Extra   string `json:"extra"`
}

type sideRow struct {
	Label string `json:"label"`
}

// The queries make the types below.

type priced struct {
	Auction int64 `json:"auction"`
	Price   int64 `json:"price"`
}

type seller struct {
	Name  string `json:"name"`
	City  string `json:"city"`
	State string `json:"state"`
}

type listing struct {
	Auction int64  `json:"auction"`
	Seller  seller `json:"seller"`
}

type heat struct {
	Auction int64 `json:"auction"`
	Bids    int64 `json:"bids"`
}

type offer struct {
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
	Time    int64 `json:"time"`
}

type newcomer struct {
	Name     string `json:"name"`
	Auctions int64  `json:"auctions"`
}

type visit struct {
	Bids  int64 `json:"bids"`
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

type labelled struct {
	Bid   bid    `json:"bid"`
	Label string `json:"label"`
}

type statistics struct {
	Bids    int64 `json:"bids"`
	Low     int64 `json:"low"`
	Middle  int64 `json:"middle"`
	High    int64 `json:"high"`
	Min     int64 `json:"min"`
	Max     int64 `json:"max"`
	Sum     int64 `json:"sum"`
	Average int64 `json:"average"`
}
