package nexmark

import (
	_ "embed"
	"fmt"
	"iter"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

var (
	//go:embed levada.sql
	levadaSQL string
	//go:embed flink.sql
	flinkSQL string
	//go:embed SideTable.java
	sideTableSource string
)

// SQL returns the query as a job in Levada's SQL, in which ${JOB} is the id.
func (q Query) SQL() string {
	text := "SET idle_after = never;\n" // The input is silent while the harness loads it, however long that takes.
	for _, input := range q.Inputs {
		text += section(levadaSQL, input)
	}
	return text + section(levadaSQL, q.Name)
}

// FlinkSQL returns the query as a script for Flink, and the Java files of the functions that it may call.
func (q Query) FlinkSQL() (script string, files map[string]string) {
	return section(flinkSQL, q.Name), map[string]string{"SideTable.java": sideTableSource}
}

// section returns what lies between the comment that is a name and the next comment.
func section(file, name string) string {
	_, rest, _ := strings.Cut(file, "\n-- "+name+"\n")
	text, _, _ := strings.Cut(rest, "\n-- ")
	return text
}

// Rows is Output as SQL spells it. A record is valid until the next.
func (q Query) Rows(total int) iter.Seq[*record.Record] { return q.output(total, asRow) }

// asRow gives a result the shape of a row, which is flat and has the key among its columns.
func asRow(key, value any) (rowKey, row any) {
	id, _ := key.(int64)
	switch v := value.(type) {
	case listing:
		return key, struct {
			Auction int64 `json:"auction"`
			seller
		}{v.Auction, v.Seller}
	case heat:
		return key, struct {
			Start int64 `json:"start"`
			heat
		}{id, v}
	case offer:
		return key, struct {
			Start int64 `json:"start"`
			offer
		}{id, v}
	case newcomer:
		return key, struct {
			ID int64 `json:"id"`
			newcomer
		}{id, v}
	case visit:
		return key, struct {
			Bidder int64 `json:"bidder"`
			visit
		}{id, v}
	case labelled:
		return key, struct {
			bid
			Label string `json:"label"`
		}{v.Bid, v.Label}
	case statistics:
		d := key.(auctionDay)
		return fmt.Sprintf(`{"auction":%d,"day":%d}`, d.Auction, d.Day), struct {
			auctionDay
			statistics
		}{d, v}
	}
	return key, value
}
