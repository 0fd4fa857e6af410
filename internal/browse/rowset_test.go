package browse

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRowSetAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var set rowSet
		var rows []int
		row := random.IntN(200)
		for range 100 {
			if random.IntN(20) == 0 {
				cut := random.IntN(row + 1)
				set.dropBefore(cut)
				rows = slices.DeleteFunc(rows, func(r int) bool { return r < cut })
			}
			set.add(row)
			rows = append(rows, row)
			row += 1 + random.IntN(1<<random.IntN(9))
		}
		padded := slices.Concat([]int{none}, rows, []int{none})
		for probe := 0; probe < row+70; probe++ {
			i, has := slices.BinarySearch(rows, probe)
			j, _ := slices.BinarySearch(rows, probe+1)
			if set.rank(probe) != i || set.has(probe) != has || set.before(probe) != padded[i] || set.after(probe) != padded[j+1] {
				t.Fatalf("wrong at %d of %v", probe, rows)
			}
		}
		if set.count != len(rows) || set.before(math.MaxInt) != rows[len(rows)-1] || set.after(none) != rows[0] {
			t.Fatalf("wrong at the ends of %v", rows)
		}
	}
}
