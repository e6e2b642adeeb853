// An MP3 file has no index, so browsers interpolate its byte offsets and seek to the wrong frame when the bit
// rate varies. The same frames in an MP4 container, which lists every frame's offset, seek exactly.

const MPEG1_KILOBITS = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0];
const MPEG2_KILOBITS = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0];
const ENCODER_DELAY_SAMPLES = 1152; // Decoders drop 1105 samples after a Xing header; this is the nearest whole frame.

// Returns the MPEG layer III frame whose header is at `offset`, or null.
function parseFrameHeader(bytes, offset) {
  if (bytes[offset] !== 0xff || (bytes[offset + 1] & 0xe6) !== 0xe2) return null;
  const version = (bytes[offset + 1] >> 3) & 3;
  const sampleRate = [44100, 48000, 32000][(bytes[offset + 2] >> 2) & 3] / [4, NaN, 2, 1][version];
  const kilobits = (version === 3 ? MPEG1_KILOBITS : MPEG2_KILOBITS)[bytes[offset + 2] >> 4];
  if (!sampleRate || !kilobits) return null;
  const sampleCount = version === 3 ? 1152 : 576;
  const size = Math.floor((125 * sampleCount * kilobits) / sampleRate) + ((bytes[offset + 2] >> 1) & 1);
  return { offset, size, sampleRate, sampleCount, channelCount: bytes[offset + 3] >> 6 === 3 ? 1 : 2 };
}

function findFrames(bytes) {
  const frames = [];
  for (let offset = 0; offset < bytes.length; ) {
    const frame = parseFrameHeader(bytes, offset);
    const followsFrame = frames.length > 0 && frames.at(-1).offset + frames.at(-1).size === offset;
    if (frame && offset + frame.size <= bytes.length && (followsFrame || parseFrameHeader(bytes, offset + frame.size))) {
      frames.push(frame);
      offset += frame.size;
    } else {
      offset += getId3TagSize(bytes, offset) || 1;
    }
  }
  return frames;
}

function getId3TagSize(bytes, offset) {
  if (bytes[offset] !== 0x49 || bytes[offset + 1] !== 0x44 || bytes[offset + 2] !== 0x33) return 0;
  return 10 + bytes.subarray(offset + 6, offset + 10).reduce((size, byte) => 128 * size + byte, 0);
}

// `contents` are Blobs, strings, or arrays of big-endian 32-bit integers.
function createBox(type, ...contents) {
  const encodeIntegers = (values) => {
    const view = new DataView(new ArrayBuffer(4 * values.length));
    values.forEach((value, index) => view.setUint32(4 * index, value));
    return view;
  };
  const body = new Blob(contents.map((content) => (Array.isArray(content) ? encodeIntegers(content) : content)));
  return new Blob([encodeIntegers([8 + body.size]), type, body]);
}

// Returns the MP3 frames of `blob` in an MP4 container, or `blob` itself if it is not an MP3 file.
export async function wrapMp3InMp4(blob) {
  const tagSize = getId3TagSize(await blob.slice(0, 10).bytes(), 0);
  if (!tagSize && !parseFrameHeader(await blob.slice(0, 4).bytes(), 0)) return blob;
  const bytes = await blob.bytes();
  const frames = findFrames(bytes);
  if (frames.reduce((sum, { size }) => sum + size, 0) <= (bytes.length - tagSize) / 2) return blob;
  const { offset, sampleRate, sampleCount, channelCount } = frames[0];
  if (/Xing|Info|VBRI/.test(await blob.slice(offset, offset + 40).text())) frames.splice(0, 1 + ENCODER_DELAY_SAMPLES / sampleCount);

  const duration = frames.length * sampleCount;
  const identityMatrix = [0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000];
  const fileType = createBox("ftyp", "isom", [0], "isom");
  const sampleTable = createBox("stbl",
    createBox("stsd", [0, 1], createBox(".mp3", [0, 1, 0, 0, (channelCount << 16) | 16, 0, sampleRate * 0x10000])),
    createBox("stts", [0, 1, frames.length, sampleCount]),
    createBox("stsc", [0, 1, 1, 1, 1]),
    createBox("stsz", [0, 0, frames.length], frames.map((frame) => frame.size)),
    createBox("stco", [0, frames.length], frames.map((frame) => fileType.size + 8 + frame.offset)));
  const movie = createBox("moov",
    createBox("mvhd", [0, 0, 0, sampleRate, duration, 0x10000, 0x1000000, 0, 0], identityMatrix, [0, 0, 0, 0, 0, 0, 2]),
    createBox("trak",
      createBox("tkhd", [3, 0, 0, 1, 0, duration, 0, 0, 0, 0x1000000], identityMatrix, [0, 0]),
      createBox("mdia",
        createBox("mdhd", [0, 0, 0, sampleRate, duration, 0x55c40000]),
        createBox("hdlr", [0, 0], "soun", [0, 0, 0], "\0"),
        createBox("minf",
          createBox("smhd", [0, 0]),
          createBox("dinf", createBox("dref", [0, 1], createBox("url ", [1]))),
          sampleTable))));
  return new Blob([fileType, createBox("mdat", blob), movie], { type: "audio/mp4" });
}
