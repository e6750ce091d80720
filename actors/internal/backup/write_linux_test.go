package backup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
)

func TestAKillWouldLeaveNoPartOfABackup(t *testing.T) {
	dir := t.TempDir()
	err := Write(filepath.Join(dir, "shop.backup"), func(add Add) (Index, error) {
		if files, err := os.ReadDir(dir); len(files) > 0 || err != nil {
			t.Errorf("the folder has %v, %v", files, err)
		}
		return Index{App: "shop"}, add("n-changelog", 0, &record.Record{Key: []byte("k")})
	})
	if err != nil {
		t.Fatal(err)
	}
	b, err := Open(filepath.Join(dir, "shop.backup"))
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if files, _ := os.ReadDir(dir); len(files) != 1 || b.Records != 1 {
		t.Errorf("the folder has %v, and the backup %d records", files, b.Records)
	}
}
