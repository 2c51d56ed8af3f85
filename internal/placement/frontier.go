package placement

// A frontier is a heap of the nodes reached but not settled, nearest first.
type frontier []*node

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].reducedDistance.less(&f[j].reducedDistance) }

func (f frontier) Swap(i, j int) {
	first := f[i]
	second := f[j]
	f[i] = second
	f[j] = first
	f[i].position = i
	f[j].position = j
}

func (f *frontier) Push(x any) {
	n := x.(*node)
	n.position = len(*f)
	*f = append(*f, n)
}

func (f *frontier) Pop() any {
	last := len(*f) - 1
	n := (*f)[last]
	*f = (*f)[:last]
	return n
}
