// Written by scripts/derive-coefficients; change that and run it again.
#ifndef KILN_CODEGEN_MATH_COEFFICIENTS_H
#define KILN_CODEGEN_MATH_COEFFICIENTS_H

#include "Toolkit.h"

// clang-format off
namespace kiln::elementary::table {

/// e^x = 1 + x P(x) for |x| <= limit.
constexpr Polynomials exp = {{
  {0.3468, // Error 2^-18.4
   {0x1.fffba4p-1, 0x1.0003f6p-1, 0x1.57cf96p-3, 0x1.54145ep-5}},
  {0.3468, // Error 2^-28.2
   {0x1p+0, 0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558b4p-5,
    0x1.123994p-7, 0x1.6a491ep-10}},
  {0.3468, // Error 2^-57.9
   {0x1p+0, 0x1.000000000000ap-1, 0x1.5555555555508p-3,
    0x1.5555555550759p-5, 0x1.111111112537ap-7, 0x1.6c16c1844ed3cp-10,
    0x1.a01a0134c0f8ep-13, 0x1.a01999c828d99p-16, 0x1.71df12b51b59ap-19,
    0x1.28ada44c7f6d8p-22, 0x1.ad97f411dbb2ep-26}},
}};

/// e^x = 1 + x P(x) for |x| <= limit.
constexpr Polynomials wideExp = {{
  {0.6933, // Error 2^-17.4
   {0x1.fffdap-1, 0x1.ffddd8p-2, 0x1.55a4b8p-3, 0x1.5cd1c8p-5,
    0x1.0b97cp-7}},
  {0.6933, // Error 2^-26.0
   {0x1p+0, 0x1.00000cp-1, 0x1.555514p-3, 0x1.5549fp-5,
    0x1.1126eap-7, 0x1.71beecp-10, 0x1.9ba6aep-13}},
  {0.6933, // Error 2^-56.5
   {0x1.fffffffffffffp-1, 0x1.ffffffffffff2p-2, 0x1.555555555562bp-3,
    0x1.5555555556a5fp-5, 0x1.11111111036a1p-7, 0x1.6c16c169aa9d1p-10,
    0x1.a01a01b81686cp-13, 0x1.a01a0598bf0f1p-16, 0x1.71de263daca13p-19,
    0x1.27e1bf218b79p-22, 0x1.ae739967b577ap-26, 0x1.217e7678a5513p-29,
    0x1.5dd32868ffdb3p-33}},
}};

/// 2^x = 1 + x P(x) for |x| <= limit.
constexpr Polynomials exp2 = {{
  {0.5001, // Error 2^-18.4
   {0x1.62e12cp-1, 0x1.ec0378p-3, 0x1.c9fc9cp-5, 0x1.3a02fp-7}},
  {0.5001, // Error 2^-28.3
   {0x1.62e43p-1, 0x1.ebfbdcp-3, 0x1.c6af7ap-5, 0x1.3b2dd4p-7,
    0x1.5f0952p-10, 0x1.4178a4p-13}},
  {0.5001, // Error 2^-57.8
   {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0d4p-5,
    0x1.3b2ab6fba11e6p-7, 0x1.5d87fe78b3bedp-10, 0x1.4309130c05e44p-13,
    0x1.ffcbfbf8a620fp-17, 0x1.62bfcdcf7536ap-20, 0x1.b5260de07a414p-24,
    0x1.e611be3b070a6p-28, 0x1.e80ea110e68ep-32}},
}};

/// expm1(x) = x + x^2 P(x) for -ln(2) / 2 <= x <= limit.
constexpr Polynomials expm1 = {{
  {0.41, // Error 2^-20.4
   {0x1.fffde8p-2, 0x1.554cf4p-3, 0x1.5744f8p-5, 0x1.17d992p-7}},
  {0.41, // Error 2^-30.4
   {0x1p-1, 0x1.555558p-3, 0x1.5554d6p-5, 0x1.110aecp-7,
    0x1.6d6466p-10, 0x1.ab7fcp-13}},
  {0.41, // Error 2^-60.0
   {0x1p-1, 0x1.555555555555ap-3, 0x1.5555555555619p-5,
    0x1.111111110f104p-7, 0x1.6c16c16bb0372p-10, 0x1.a01a01b1e9b2ap-13,
    0x1.a01a03d619661p-16, 0x1.71ddf41d564d8p-19, 0x1.27dfff0c4785p-22,
    0x1.af64737340195p-26, 0x1.270ab9162e388p-29}},
}};

/// log1p(x) = x + x^2 P(x) for 1 / limit <= 1 + x <= limit.
constexpr Polynomials log1p = {{
  {1.4143, // Error 2^-16.9
   {-0x1.ffea54p-2, 0x1.54b9ccp-2, -0x1.03f9bp-2, 0x1.c1190ep-3,
    -0x1.2320c6p-3}},
  {1.4143, // Error 2^-27.8
   {-0x1.fffff8p-2, 0x1.55555p-2, -0x1.000434p-2, 0x1.99a42p-3,
    -0x1.542542p-3, 0x1.226cfcp-3, -0x1.0f436p-3, 0x1.0869f4p-3,
    -0x1.384baap-4}},
  {1.4143, // Error 2^-56.8
   {-0x1.0000000000003p-1, 0x1.555555555552p-2, -0x1.fffffffffdec5p-3,
    0x1.99999999a100bp-3, -0x1.55555556e3985p-3, 0x1.2492492275e7cp-3,
    -0x1.fffffef62a33cp-4, 0x1.c71c71c581f72p-4, -0x1.9999c910cbba2p-4,
    0x1.745d47412a366p-4, -0x1.5550754600cc1p-4, 0x1.3b0aa3fc58905p-4,
    -0x1.24dc20523bf66p-4, 0x1.11d99c57a4fa7p-4, -0x1.fb73d7ede048p-5,
    0x1.cfa8409497214p-5, -0x1.d130768d29e49p-5, 0x1.0b5cb0829afadp-4,
    -0x1.ebc0030b2b9d1p-5, 0x1.ac9d7fa6440b5p-6}},
}};

/// atanh(x) = x + x^3 / 3 + x^5 P(x^2) for |x| <= limit, with bits to spare.
constexpr Polynomials atanh = {{
  {},
  {0.1716, // Error 2^-36.8
   {0x1.999ap-3, 0x1.24528p-3, 0x1.dfa11ep-4}},
  {0.1716, // Error 2^-66.3
   {0x1.9999999999b31p-3, 0x1.2492492457b8ap-3, 0x1.c71c722d8f69cp-4,
    0x1.745ce9d51abb9p-4, 0x1.3b1eeea834d16p-4, 0x1.0f7fab7e2b34ap-4,
    0x1.0e44f8950896cp-4}},
}};

/// erf(x) = x + x P(x^2) for |x| <= limit.
constexpr Polynomials erf = {{
  {0.125, // Error 2^-18.3
   {0x1.06e9dcp-3, -0x1.7f5a9ep-2}},
  {1, // Error 2^-24.6
   {0x1.06eba2p-3, -0x1.812674p-2, 0x1.ce0936p-4, -0x1.b5a302p-6,
    0x1.4245bp-8, -0x1.273ce8p-11}},
  {1, // Error 2^-56.0
   {0x1.06eba8214db68p-3, -0x1.812746b03799dp-2, 0x1.ce2f21a03f88fp-4,
    -0x1.b82ce311a800bp-6, 0x1.565bccee8aac6p-8, -0x1.c02daea6247p-11,
    0x1.f9a294a44abd1p-14, -0x1.f4c8079664a3p-17, 0x1.b96984b0e86efp-20,
    -0x1.5b7f611be5f51p-23, 0x1.d37664bb42d77p-27, -0x1.a0e30b2ef2907p-31}},
}};

/// erfc(x) = P(x - 1)^4 for 1 <= x <= limit, where erf(x) rounds to 1.
constexpr Polynomials erfc = {{
  {},
  {4, // Error 2^-26.6
   {0x1.427126p-1, -0x1.a97502p-2, 0x1.1b648cp-8, 0x1.a03bf4p-5,
    -0x1.e8ad4ep-9, -0x1.67fa4ep-8, 0x1.5c4b06p-10, 0x1.6b11d4p-16,
    -0x1.a324a4p-16}},
  {6, // Error 2^-54.3
   {0x1.427126547746ep-1, -0x1.a974fbfa9bf2cp-2, 0x1.1ad5cbadc404fp-8,
    0x1.a0e537ac27422p-5, -0x1.082c9c33e2a9p-8, -0x1.43259e7daf3c5p-8,
    0x1.974474c6c2455p-11, 0x1.367b32a085f28p-12, -0x1.33b87b55f08b8p-14,
    -0x1.40c04f9efa85ep-17, 0x1.efa01894801e2p-19, 0x1.b5fa6450c95f2p-23,
    -0x1.a23ca69728f49p-24, -0x1.fe71b12976865p-26, 0x1.8780df227495dp-27,
    -0x1.1824cd73d9ea4p-31, -0x1.638b4245f8b56p-32, 0x1.36f3ecf9847ccp-34,
    -0x1.b4a353026b7f4p-38, 0x1.dfe98b61d44fep-43}},
}};

/// erfc(x) = 2^P(x) for 1 / 8 <= x <= limit.
constexpr Polynomials log2Erfc = {{
  {4, // Error 2^-21.2
   {0x1.ebf64p-18, -0x1.a0c722p+0, -0x1.d5cce8p-1, -0x1.35531cp-3,
    0x1.0903p-5, -0x1.1fceb8p-8, 0x1.20e914p-12}},
  {},
  {},
}};

/// cos(x) = 1 + x^2 P(x^2) for |x| <= limit.
constexpr Polynomials cos = {{
  {0.79, // Error 2^-24.6
   {-0x1.ffffbp-2, 0x1.553df8p-5, -0x1.643668p-10}},
  {0.79, // Error 2^-32.9
   {-0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ep-10, 0x1.99e336p-16}},
  {0.79, // Error 2^-63.8
   {-0x1p-1, 0x1.555555555554ap-5, -0x1.6c16c16c14df7p-10,
    0x1.a01a019c5abddp-16, -0x1.27e4f7cbcd4efp-22, 0x1.1ee9c2180635dp-29,
    -0x1.8f9925b2c788fp-37}},
}};

/// sin(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials sin = {{
  {0.79, // Error 2^-19.0
   {-0x1.5543cp-3, 0x1.0b6de2p-7}},
  {0.79, // Error 2^-27.8
   {-0x1.555544p-3, 0x1.1106c6p-7, -0x1.991bf4p-13}},
  {0.79, // Error 2^-57.8
   {-0x1.5555555555547p-3, 0x1.111111110f5a6p-7, -0x1.a01a019bb79c1p-13,
    0x1.71de3529caf57p-19, -0x1.ae5e292972919p-26, 0x1.5d814242b1848p-33}},
}};

/// tan(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials tan = {{
  {0.79, // Error 2^-18.0
   {0x1.5523b6p-2, 0x1.16e96ep-3, 0x1.4fdafcp-5, 0x1.6426fcp-5}},
  {0.79, // Error 2^-25.6
   {0x1.5554d4p-2, 0x1.112ffp-3, 0x1.b541c6p-5, 0x1.925698p-6,
    0x1.7e1312p-9, 0x1.378ce4p-7}},
  {0.79, // Error 2^-55.9
   {0x1.55555555554ddp-2, 0x1.111111111992bp-3, 0x1.ba1ba1b3621ebp-5,
    0x1.664f49d9d84f2p-6, 0x1.226e0cf13cf27p-7, 0x1.d6d9f60490fcp-9,
    0x1.7d522f175768fp-10, 0x1.38476e9b9265fp-11, 0x1.cee969a9dc5b8p-13,
    0x1.2567f5194f9efp-13, -0x1.0538fed3a14f9p-15, 0x1.8978f82504c24p-14,
    -0x1.8c25644b75604p-15, 0x1.677aaecbcfe9bp-16}},
}};

/// asin(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials asin = {{
  {0.5, // Error 2^-19.1
   {0x1.559be6p-3, 0x1.26806ap-4, 0x1.069558p-4}},
  {0.5, // Error 2^-27.6
   {0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb8p-5, 0x1.8c3e5p-6,
    0x1.595c6p-5}},
  {0.5, // Error 2^-55.9
   {0x1.555555555539p-3, 0x1.333333336e80ep-4, 0x1.6db6db427a60bp-5,
    0x1.f1c72c38f429ep-6, 0x1.6e89f440db34dp-6, 0x1.1c6be19a172cap-6,
    0x1.c6fdc2ae97069p-7, 0x1.8ec2f5ba22f25p-7, 0x1.abcf9a3910029p-8,
    0x1.3ff47ee2443fp-6, -0x1.09d2e48d43245p-6, 0x1.056d55315ec93p-5}},
}};

/// atan(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials atan = {{
  {1, // Error 2^-17.6
   {-0x1.551548p-2, 0x1.91c868p-3, -0x1.f5d214p-4, 0x1.e1719ep-5,
    -0x1.c946fcp-7}},
  {1, // Error 2^-25.8
   {-0x1.5554dcp-2, 0x1.9978eep-3, -0x1.230ab2p-3, 0x1.b4dffep-4,
    -0x1.355464p-4, 0x1.61f8bcp-5, -0x1.0c262ap-6, 0x1.7ec704p-9}},
  {1, // Error 2^-57.6
   {-0x1.5555555555526p-2, 0x1.99999999955b2p-3, -0x1.249249237f4f2p-3,
    0x1.c71c717fcd7d9p-4, -0x1.745d11ae542efp-4, 0x1.3b136698cde99p-4,
    -0x1.110e511ce56dep-4, 0x1.e1bba5ff2e4dp-5, -0x1.ae5e7108969fcp-5,
    0x1.82dad24d01633p-5, -0x1.59a3f277f8a9p-5, 0x1.2c2e452b688b3p-5,
    -0x1.e9f9c8fcc2b95p-6, 0x1.683c7c16e549cp-6, -0x1.c78f4733c8e99p-7,
    0x1.d7b878cb0ea55p-8, -0x1.7a38f4b801d4dp-9, 0x1.b3f9f32a1f7d1p-11,
    -0x1.3f359fe020dcap-13, 0x1.bbec9e9d1c657p-17}},
}};

/// sinh(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials sinh = {{
  {1, // Error 2^-17.1
   {0x1.552904p-3, 0x1.1a270ep-7}},
  {1, // Error 2^-31.6
   {0x1.555556p-3, 0x1.1110ep-7, 0x1.a022bcp-13, 0x1.756c1ep-19}},
  {1, // Error 2^-61.8
   {0x1.5555555555556p-3, 0x1.111111111101ep-7, 0x1.a01a01a0372cdp-13,
    0x1.71de3a3afa95cp-19, 0x1.ae64700568b94p-26, 0x1.6116eb6ffa757p-33,
    0x1.b5cc4421aa85cp-41}},
}};

/// tanh(x) = x + x^3 P(x^2) for |x| <= limit.
constexpr Polynomials tanh = {{
  {0.15, // Error 2^-16.4
   {-0x1.52ceccp-2}},
  {0.625, // Error 2^-27.7
   {-0x1.555532p-2, 0x1.1106fcp-3, -0x1.b836f4p-5, 0x1.5203f4p-6,
    -0x1.7547e2p-8}},
  {0.625, // Error 2^-56.4
   {-0x1.55555555554ffp-2, 0x1.111111110aca5p-3, -0x1.ba1ba1b504e0bp-5,
    0x1.664f477aa619fp-6, -0x1.226e16276e6e6p-7, 0x1.d6cf27908756bp-9,
    -0x1.7d689ebb9d625p-10, 0x1.3365f8d7d3f7fp-11, -0x1.df54bb3f177fep-13,
    0x1.438f95db3bac9p-14, -0x1.0da45f645bbe3p-16}},
}};

/// ln(2); the first term times an exponent is exact.
constexpr double ln2F32[] = {
  0x1.62e4p-1, 0x1.7f7d1cp-20};

/// Likewise.
constexpr double ln2F64[] = {
  0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};

/// 1 / ln(2).
constexpr double log2eF32[] = {
  0x1.715476p+0, 0x1.4ae0cp-26};

/// Likewise.
constexpr double log2eF64[] = {
  0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};

/// pi / 2.
constexpr double halfPiF32[] = {
  0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};

/// Likewise.
constexpr double halfPiF64[] = {
  0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

/// The bits of 2 / pi, from 32 before the point.
constexpr uint32_t twoOverPi[] = {
  0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599,
  0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea,
  0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026,
  0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
  0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66,
  0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1,
  0x1f8d5d08, 0x56033046};

} // namespace kiln::elementary::table
// clang-format on

#endif // KILN_CODEGEN_MATH_COEFFICIENTS_H
