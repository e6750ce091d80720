package streams

import (
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// thisProgram returns a hash of the running program: of its file or, if that may not be read, of what Go recorded at its build.
var thisProgram = sync.OnceValue(func() string {
	own, _ := os.Executable()
	for _, path := range []string{"/proc/self/exe", own} { // the first stays the same if a deployment replaces the file
		if sum, err := hashFile(path); err == nil {
			return strconv.FormatUint(sum, 16)
		}
	}
	built, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return strconv.FormatUint(xxhash.Sum64String(built.String()), 16)
})

func hashFile(path string) (uint64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := xxhash.New()
	_, err = io.Copy(hash, file)
	return hash.Sum64(), err
}
