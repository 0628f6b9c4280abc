// Work on several streams. Its first argument says how two pieces of work are ordered, and its second what they are.
#include <thread>

#include "cases.cuh"

constexpr int kCount = 64;

__global__ void produce(int* data, int stride) { data[threadIdx.x * stride] = 1; }  // [produce]

__global__ void consume(const int* data, int* out) { out[threadIdx.x] = data[threadIdx.x]; }  // [consume]

__global__ void tally(int* data) { atomicAdd(data, 1); }

cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, flags);
  return stream;
}

cudaEvent_t recorded(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  cudaEventRecord(event, stream);
  return event;
}

using Work = std::function<void(cudaStream_t)>;

std::pair<Work, Work> works_named(const std::string& name) {
  int* const data = zeros<int>(2 * kCount);
  int* const out = zeros<int>(kCount);
  int* pinned = nullptr;
  cudaMallocHost(&pinned, kCount * sizeof(int));
  const Work producer = [=](cudaStream_t stream) { produce<<<1, kCount, 0, stream>>>(data, 1); };
  const Work consumer = [=](cudaStream_t stream) { consume<<<1, kCount, 0, stream>>>(data, out); };
  const Work counter = [=](cudaStream_t stream) { tally<<<1, kCount, 0, stream>>>(data); };
  const auto every_other = [=](int first) -> Work {
    return [=](cudaStream_t stream) { produce<<<1, kCount, 0, stream>>>(data + first, 2); };
  };
  const auto copy = [](int* to, const int* from) -> Work {
    return [=](cudaStream_t stream) { cudaMemcpyAsync(to, from, kCount * sizeof(int), cudaMemcpyDefault, stream); };
  };
  const std::map<std::string, std::pair<Work, Work>> all{
      {"kernels", {producer, consumer}},
      {"upload", {copy(data, pinned), consumer}},
      {"download", {producer, copy(pinned, data)}},
      {"clear", {consumer, [=](cudaStream_t stream) { cudaMemsetAsync(data + 5, 0, 1, stream); }}},
      {"readers", {consumer, copy(pinned, data)}},
      {"atomics", {counter, counter}},
      {"interleaved", {every_other(0), every_other(1)}},
  };
  return all.at(name);
}

// `between` is called with the two streams.
template <class Between>
void on_two_streams(const std::pair<Work, Work>& works, Between between) {
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  works.first(first);
  between(first, second);
  works.second(second);
}

int main(int /*count*/, char** words) {
  const std::pair<Work, Work> works = works_named(words[2]);
  using Stream = cudaStream_t;
  const Cases cases{
      {"no_wait", [&] { on_two_streams(works, [](Stream, Stream) {}); }},
      {"wrong_way", [&] { on_two_streams(works, [](Stream a, Stream b) { cudaStreamWaitEvent(a, recorded(b)); }); }},
      {"wrong_stream", [&] { on_two_streams(works, [](Stream, Stream b) { cudaStreamSynchronize(b); }); }},
      {"default_between", [&] { on_two_streams(works, [](Stream, Stream) { cudaStreamSynchronize(nullptr); }); }},
      {"early_event",
       [&] {
         Stream one = new_stream(), other = new_stream();
         cudaEvent_t event = recorded(one);
         works.first(one);
         cudaStreamWaitEvent(other, event);
         works.second(other);
       }},
      {"default_then_non_blocking", [&] { works.first(nullptr), works.second(new_stream()); }},
      {"two_blocking",
       [&] { works.first(new_stream(cudaStreamDefault)), works.second(new_stream(cudaStreamDefault)); }},
      {"two_threads", [&] { std::thread(works.first, nullptr).join(), works.second(nullptr); }},
      {"event", [&] { on_two_streams(works, [](Stream a, Stream b) { cudaStreamWaitEvent(b, recorded(a)); }); }},
      {"chain",
       [&] {
         on_two_streams(works, [](Stream a, Stream b) {
           Stream middle = new_stream();
           cudaStreamWaitEvent(middle, recorded(a));
           cudaStreamWaitEvent(b, recorded(middle));
         });
       }},
      {"stream_sync", [&] { on_two_streams(works, [](Stream a, Stream) { cudaStreamSynchronize(a); }); }},
      {"event_sync", [&] { on_two_streams(works, [](Stream a, Stream) { cudaEventSynchronize(recorded(a)); }); }},
      {"device_sync", [&] { on_two_streams(works, [](Stream, Stream) { cudaDeviceSynchronize(); }); }},
      {"free", [&] { on_two_streams(works, [](Stream, Stream) { cudaFree(zeros(1)); }); }},
      {"default_then_blocking", [&] { works.first(nullptr), works.second(new_stream(cudaStreamDefault)); }},
      {"blocking_then_default", [&] { works.first(new_stream(cudaStreamDefault)), works.second(nullptr); }},
  };
  return run_case(cases, words[1]);
}
